"""The cycles of a basic block, by Arm's technical reference manuals, with memory that has no wait states."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import capstone
from capstone import arm

SINGLE_LOAD, SINGLE_STORE = re.compile(r"LDR(S?[BH])?"), re.compile(r"STR[BH]?")
MULTIPLE = re.compile(r"V?(PUSH|POP|LDM|STM)(IA|DB)?")
M4_SLOW = {"LDRD": 3, "STRD": 3, "TBB": 2, "TBH": 2, "VDIV": 14, "VSQRT": 14, "VLDR": 2, "VSTR": 2}
M4_SLOW |= dict.fromkeys(["SDIV", "UDIV"], 7)  # 2 to 12, by the operands
M4_SLOW |= dict.fromkeys(["VMLA", "VMLS", "VNMLA", "VNMLS", "VFMA", "VFMS", "VFNMA", "VFNMS"], 3)


class Instruction(NamedTuple):
    name: str  # without its condition or width
    size: int  # in bytes
    registers: int  # that it lists
    written: frozenset[int]  # registers, but for an updated base
    address: frozenset[int]  # the registers that its address is made of

    @property
    def is_load(self) -> bool:
        return bool(SINGLE_LOAD.fullmatch(self.name))

    @property
    def is_store(self) -> bool:
        return bool(SINGLE_STORE.fullmatch(self.name))


class Timing(NamedTuple):
    cycles: Callable[[Instruction, Instruction], int]  # of an instruction, given the one before it
    refill: int  # what a taken branch adds

    def of_block(self, block: Sequence[Instruction]) -> int:
        before = Instruction("NOP", 0, 0, frozenset(), frozenset())
        return sum(map(self.cycles, block, [before, *block]))


def _cortex_m4(one: Instruction, before: Instruction) -> int:
    if MULTIPLE.fullmatch(one.name):
        return 1 + one.registers
    if one.name == "IT" and before.size == 2:  # folded onto that instruction
        return 0
    if one.name == "VMOV" and one.registers > 2:
        return 2
    if not (one.is_load or one.is_store):
        return M4_SLOW.get(one.name, 1)
    dependent = bool(one.address & before.written)
    if before.is_load:  # its address phase overlaps that load's data phase
        return 2 if dependent or (one.is_load and arm.ARM_REG_PC in one.address | one.written) else 1
    buffered = one.is_store and len(one.address) == 1
    return (1 if buffered else 2) + dependent  # no result is forwarded to the address stage


def _cortex_m0plus(one: Instruction, _: Instruction) -> int:
    """With the single-cycle multiplier, which most chips have."""
    if MULTIPLE.fullmatch(one.name):
        return 1 + one.registers + (arm.ARM_REG_PC in one.written)
    return 2 if one.is_load or one.is_store or one.name == "BL" else 1


CORTEX_M4 = Timing(_cortex_m4, refill=2)  # 1 to 3, by the target's alignment
CORTEX_M0PLUS = Timing(_cortex_m0plus, refill=1)


def decode(code: bytes) -> list[Instruction]:
    decoder = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
    decoder.detail = True
    return [_instruction(one) for one in decoder.disasm(code, 0)]


def _instruction(decoded: Any) -> Instruction:
    name = decoded.insn_name().upper()
    registers = [one.reg for one in decoded.operands if one.type == arm.ARM_OP_REG]
    memory = [one.mem for one in decoded.operands if one.type == arm.ARM_OP_MEM]
    address = {register for one in memory for register in (one.base, one.index) if register}
    written = set(decoded.regs_access()[1]) - {arm.ARM_REG_SP}
    if "LDM" in name or "STM" in name:
        registers = registers[1:]  # the base
    elif memory:
        written = set(registers) if name.startswith("LDR") else set()
    doubles = sum(arm.ARM_REG_D0 <= one <= arm.ARM_REG_D31 for one in registers)
    return Instruction(name, decoded.size, len(registers) + doubles, frozenset(written), frozenset(address))
