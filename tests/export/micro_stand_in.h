// Stands in for the part of TFLite Micro's interface that the firmware uses. The test does the work.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum TfLiteStatus { kTfLiteOk, kTfLiteError };

struct TfLiteTensor {
  struct {
    void* data;
  } data;
};

struct Host {  // each function returns whether it succeeded
  bool (*add_op)(const char* method);
  bool (*allocate)(const void* model, uint8_t* arena, size_t bytes);
  bool (*reset)();
  bool (*invoke)();
  TfLiteTensor inputs[4], outputs[4];
};
extern "C" {
__attribute__((weak)) Host host;
}

namespace tflite {

inline TfLiteStatus status(bool ok) { return ok ? kTfLiteOk : kTfLiteError; }
inline const void* GetModel(const void* content) { return content; }

template <unsigned kCapacity>
struct MicroMutableOpResolver {
#define METHOD(name) \
  TfLiteStatus name() { return status(count++ < kCapacity && host.add_op(#name)); }
  METHODS  // from the command line
  unsigned count = 0;
};

class MicroInterpreter {
 public:
  template <typename Ops>
  MicroInterpreter(const void* model, const Ops&, uint8_t* arena, size_t bytes)
      : model_(model), arena_(arena), bytes_(bytes) {}

  TfLiteStatus AllocateTensors() { return status(host.allocate(model_, arena_, bytes_)); }
  TfLiteStatus Reset() { return status(host.reset()); }
  TfLiteStatus Invoke() { return status(host.invoke()); }
  TfLiteTensor* input(size_t index) { return host.inputs + index; }
  TfLiteTensor* output(size_t index) { return host.outputs + index; }
  size_t arena_used_bytes() const { return bytes_ - 16; }

 private:
  const void* model_;
  uint8_t* arena_;
  size_t bytes_;
};

}  // namespace tflite
