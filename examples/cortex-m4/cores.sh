# shellcheck shell=bash

# use_core TARGET: sets `compiler` and `emulator` to the commands for one of kiln's targets, and
# tells the linker where the board has its flash, its RAM and a large memory.
use_core() {
  local core=${1%+*} abi=hard board flash=0 ram=0x20000000 size=512K large large_size=16M
  if [[ $1 == *+* ]]; then
    abi=${1#*+}
  fi
  case ${BOARD:-$core} in
    cortex-m0plus) # QEMU has only the M0, whose instructions are the same.
      board=(microbit -global nrf51-soc.flash-size=0x400000 -global nrf51-soc.sram-size=0x10000000)
      size=4M large=$ram large_size=256M
      ;;
    cortex-m4) board=(mps2-an386) size=4M large=0x21000000 ;;
    cortex-m7) board=(mps2-an500) size=4M large=0x60000000 ;;
    cortex-m33) board=(mps2-an505) flash=0x10000000 ram=0x38000000 size=4M large=0x80000000 ;;
    cortex-m55) board=(mps3-an547) large=0x60000000 large_size=256M ;;
    *)
      echo "There is no board for '${BOARD:-$core}'" >&2
      return 1
      ;;
  esac
  if [[ $core == cortex-m0plus ]]; then
    abi=soft
  fi
  compiler=(arm-none-eabi-gcc -mcpu="$core" -mthumb -mfloat-abi="$abi"
    -std=c99 -Os -Wall -Wextra -pedantic -Werror -ffunction-sections -fdata-sections
    "-Wl,--gc-sections,-znoexecstack" -nostartfiles --specs=nano.specs
    "-Wl,--defsym=flash=$flash,--defsym=ram=$ram,--defsym=size=$size"
    "-Wl,--defsym=large=$large,--defsym=large_size=$large_size")
  emulator=(qemu-system-arm -machine "${board[@]}" -display none -monitor none -serial none
    -semihosting)
}
