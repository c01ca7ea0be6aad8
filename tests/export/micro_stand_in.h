// Stands in for the part of TFLite Micro's interface that classifier.cpp uses. The test does the work.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum TfLiteStatus { kTfLiteOk, kTfLiteError };

struct TfLiteTensor {
  struct {
    void* data;
  } data;
};

struct Host {  // each returns whether it succeeded
  bool (*add_op)(const char* name);
  bool (*allocate)(const void* model, uint8_t* arena, size_t bytes);
  bool (*invoke)(void* input, void* output);
};
extern "C" Host host;

namespace tflite {

struct Model;
inline const Model* GetModel(const void* content) { return static_cast<const Model*>(content); }

class MicroOpResolver {};

template <unsigned kCapacity>
class MicroMutableOpResolver : public MicroOpResolver {
 public:
  TfLiteStatus AddFullyConnected() { return add("FULLY_CONNECTED"); }
  TfLiteStatus AddMul() { return add("MUL"); }
  TfLiteStatus AddReshape() { return add("RESHAPE"); }
  TfLiteStatus AddSoftmax() { return add("SOFTMAX"); }

 private:
  TfLiteStatus add(const char* name) { return count_++ < kCapacity && host.add_op(name) ? kTfLiteOk : kTfLiteError; }
  unsigned count_ = 0;
};

// The input lies at the start of the arena, and the output in its middle.
class MicroInterpreter {
 public:
  MicroInterpreter(const Model* model, const MicroOpResolver&, uint8_t* arena, size_t bytes)
      : model_(model), arena_(arena), bytes_(bytes) {}

  TfLiteStatus AllocateTensors() {
    if (!host.allocate(model_, arena_, bytes_)) return kTfLiteError;
    input_.data.data = arena_;
    output_.data.data = arena_ + bytes_ / 2;
    return kTfLiteOk;
  }
  TfLiteStatus Invoke() { return host.invoke(input_.data.data, output_.data.data) ? kTfLiteOk : kTfLiteError; }
  TfLiteTensor* input(size_t index) { return index ? nullptr : &input_; }
  TfLiteTensor* output(size_t index) { return index ? nullptr : &output_; }
  size_t arena_used_bytes() const { return bytes_ - 16; }

 private:
  const Model* model_;
  uint8_t* arena_;
  size_t bytes_;
  TfLiteTensor input_ = {}, output_ = {};
};

}  // namespace tflite
