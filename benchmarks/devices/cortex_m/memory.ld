/* Flash, then RAM, where the Cortex-M memory map has them. The emulator provides the stack. */
SECTIONS {
  . = 0x1000;
  .text : { *(.text*) *(.rodata*) }
  . = 0x20000000;
  .data : { *(.data*) }
  .bss : { *(.bss*) }
  /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) }
}
