/* For models that a board's own memory cannot hold: all but the code lies in its large one. */
MEMORY {
  FLASH (rx) : ORIGIN = flash, LENGTH = size
  RAM (rw) : ORIGIN = large, LENGTH = large_size
}

ENTRY(reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .rodata : { *(.rodata*) . = ALIGN(8); } > RAM
  .data : { data_start = .; *(.data*) . = ALIGN(8); data_end = .; } > RAM
  .bss : { *(.bss*) *(COMMON) . = ALIGN(8); bss_end = .; } > RAM
}

data_in_flash = data_start;
stack_top = ORIGIN(RAM) + LENGTH(RAM);
