/* A board's flash and RAM, at the places that cores.sh gives. There is no heap. */
MEMORY {
  FLASH (rx) : ORIGIN = flash, LENGTH = size
  RAM (rw) : ORIGIN = ram, LENGTH = size
}

ENTRY(reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) } > FLASH
  .rodata : { *(.rodata*) *(.ARM.exidx*) . = ALIGN(8); } > FLASH
  .data : { data_start = .; *(.data*) . = ALIGN(8); data_end = .; } > RAM AT > FLASH
  .bss : { *(.bss*) *(COMMON) . = ALIGN(8); bss_end = .; } > RAM
}

data_in_flash = LOADADDR(.data);
stack_top = ORIGIN(RAM) + LENGTH(RAM);
