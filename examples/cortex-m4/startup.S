/* Starts the processor, and reaches the debugger or emulator through semihosting. */

  .syntax unified
  .thumb

  .section .vectors, "a"
  .word stack_top, reset, fault, fault

  .text
  .global reset, semihost

  .thumb_func
reset:
#if __ARM_ARCH > 6
  ldr r0, =0xE000ED88  /* Turn the floating-point unit on. */
  ldr r1, =0x00F00000
  str r1, [r0]
  dsb
  isb
#endif
  ldr r0, =data_start
  ldr r1, =data_in_flash
  ldr r2, =data_end
  subs r2, r2, r0
  bl memcpy
  ldr r0, =data_end
  movs r1, #0
  ldr r2, =bss_end
  subs r2, r2, r0
  bl memset
  bl main
  ldr r1, =0x20026  /* The program has ended well. */
  cmp r0, #0
  beq leave

  .thumb_func
fault:
  ldr r1, =0x20023  /* It has not. */
leave:
  movs r0, #0x18

  .thumb_func
semihost:
  bkpt 0xAB
  bx lr
