"""usage: python3 scripts/generate_opcode_tables.py PYTHON... > src/cpython/opcode_tables.cpp

Asks each interpreter about its opcodes, and prints the tables that opcodes.hpp declares.
Give one interpreter for each supported version, the oldest first.
"""

import json
import subprocess
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

# Between them, these arguments tell all the MEASURES apart.
ARGUMENTS = [*range(17), 0x102, 0x305]

# This runs in each interpreter, so it must suit the oldest.
QUERY = """
import dis, json, opcode, sys

def effect(number, argument, **jump):
    if sys.version_info < (3, 8):
        jump = {}
    if sys.version_info < (3, 13) and number < opcode.HAVE_ARGUMENT:
        argument = None
    try:
        return dis.stack_effect(number, argument, **jump)
    except ValueError:
        return None

def caches(name, number):
    counts = getattr(opcode, "_inline_cache_entries", {})
    return counts[number] if isinstance(counts, list) else counts.get(name, 0)

arguments = json.loads(sys.argv[1])
numbers = getattr(dis, "_all_opmap", opcode.opmap)
specialised = getattr(opcode, "_specializations", {})
print(json.dumps([sys.version_info[1], [
    {
        "name": name,
        "numbers": [number] + [
            numbers[other]
            for other in list(specialised.get(name, [])) + ["INSTRUMENTED_" + name]
            if other in numbers
        ],
        "caches": caches(name, number),
        "is_relative": number in opcode.hasjrel,
        "is_absolute": number in opcode.hasjabs,
        "effects": [effect(number, argument, jump=False) for argument in arguments],
        "jump_effect": effect(number, 0, jump=True),
    }
    for name, number in opcode.opmap.items()
    if number < 256 and not name.startswith("INSTRUMENTED_")
]]))
"""

MEASURES: dict[str, Callable[[int], int]] = {
    "Value": lambda argument: argument,
    "Bit0": lambda argument: argument & 1,
    "Bit2": lambda argument: argument >> 2 & 1,
    "LowFourBitsSet": lambda argument: (argument & 15).bit_count(),
    "SumOfBytes": lambda argument: (argument & 255) + (argument >> 8),
}

# The compiler never emits these. The first two stand in for another opcode while the JIT is on.
NOT_COMPILED = {"ENTER_EXECUTOR", "TRACE_RECORD", "CACHE", "RESERVED", "INTERPRETER_EXIT"}
# The target of a `break` is also that of its SETUP_LOOP, and a `continue` goes to a loop's start.
STOPS = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE", "BREAK_LOOP", "CONTINUE_LOOP"}
JUMPS = {"JUMP_ABSOLUTE", "JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
# dis lists these as jumps. CALL_FINALLY comes back, and END_ASYNC_FOR's target is only for tools.
NOT_JUMPS = {"CALL_FINALLY", "END_ASYNC_FOR"}
HANDLER_SETUPS = {"SETUP_EXCEPT", "SETUP_FINALLY", "SETUP_WITH", "SETUP_ASYNC_WITH"}
EXCEPT_BEGINNINGS = {"DUP_TOP", "POP_TOP", "END_ASYNC_FOR"}
CALL_ARGUMENTS = {
    "CALL": "Listed",
    "PRECALL": "Listed",
    "CALL_METHOD": "Listed",
    "CALL_FUNCTION": "Listed",
    "CALL_KW": "ListedWithNames",
    "CALL_FUNCTION_KW": "ListedWithNames",
    "CALL_FUNCTION_EX": "Packed",
}
# The actions, with the slots that their operands take. Any other BINARY_ or INPLACE_ is arithmetic.
ACTIONS = {
    "BINARY_SUBSCR": ("Index", 2),
    "BINARY_SLICE": ("Slice", 3),
    "STORE_SUBSCR": ("StoreIndex", 3),
    "STORE_SLICE": ("StoreSlice", 4),
    "BINARY_ADD": ("Add", 2),
    "INPLACE_ADD": ("AddInPlace", 2),
    "BINARY_OP": ("ByArgument", 2),
    "COMPARE_OP": ("Arithmetic", 2),
    "CONTAINS_OP": ("Contains", 2),
    "UNARY_NEGATIVE": ("Arithmetic", 1),
    "FOR_ITER": ("Iterate", 1),
    "UNPACK_SEQUENCE": ("Iterate", 1),
}
ACCESSES = {
    "LOAD_FAST": "LoadLocal",
    "LOAD_FAST_CHECK": "LoadLocal",
    "LOAD_FAST_BORROW": "LoadLocal",
    "LOAD_FAST_LOAD_FAST": "LoadTwoLocals",
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": "LoadTwoLocals",
    "STORE_FAST": "StoreLocal",
    "STORE_FAST_LOAD_FAST": "StoreAndLoadLocals",
    "LOAD_CONST": "LoadConstant",
    "LOAD_SMALL_INT": "LoadArgument",
    "LOAD_DEREF": "LoadCell",
    "STORE_DEREF": "StoreCell",
    "LOAD_NAME": "LoadName",
    "LOAD_GLOBAL": "LoadName",
    "STORE_NAME": "StoreModuleName",
    "STORE_GLOBAL": "StoreName",
    "STORE_ATTR": "StoreName",
}

# Before 3.8, dis gives one upper bound for both paths. These are the effects without and with the
# jump. As in later versions, what a finally clause is entered with counts as six slots.
EFFECTS_BEFORE_3_8 = {
    "NOP": (0, 0),
    "FOR_ITER": (1, -1),
    "JUMP_IF_TRUE_OR_POP": (-1, 0),
    "JUMP_IF_FALSE_OR_POP": (-1, 0),
    "SETUP_EXCEPT": (0, 6),
    "SETUP_FINALLY": (0, 6),
    "SETUP_WITH": (1, 6),
    "SETUP_ASYNC_WITH": (0, 5),
    "POP_EXCEPT": (-3, 0),
    "END_FINALLY": (-6, 0),
    "WITH_CLEANUP_START": (2, 0),
    "WITH_CLEANUP_FINISH": (-3, 0),
}
# A generator's first resumption pushes a value, which dis leaves out before 3.13. GEN_START pops
# that value, and the instruction after RETURN_GENERATOR does.
GENERATOR_EFFECTS = {"GEN_START": (0, 0), "RETURN_GENERATOR": (1, 0)}


@dataclass
class Opcode:
    """What an interpreter says of one opcode."""

    name: str
    numbers: list[int]
    caches: int
    is_relative: bool
    is_absolute: bool
    effects: list[int]  # For each of the ARGUMENTS, without a jump.
    jump_effect: int


def flow_of(opcode: Opcode, minor: int) -> str:
    if opcode.name == "EXTENDED_ARG":
        return "Prefix"
    if opcode.name in STOPS:
        return "Stop"
    if opcode.name in JUMPS:
        return "Jump"
    if opcode.name in HANDLER_SETUPS and minor < 9:
        return "SetupHandler"
    can_jump = (opcode.is_relative or opcode.is_absolute) and opcode.name not in NOT_JUMPS
    return "Branch" if can_jump else "Next"


def effect_fields(opcode: Opcode, minor: int, can_jump: bool) -> dict[str, int | str]:
    corrected = GENERATOR_EFFECTS | (EFFECTS_BEFORE_3_8 if minor < 8 else {})
    if opcode.name in corrected:
        effect, jump_effect = corrected[opcode.name]
        return {"effect": effect, "jump_effect": jump_effect}
    if opcode.name == "BUILD_SLICE":  # dis is right only for 2 and 3, the arguments that occur.
        return {"effect": 1, "factor": -1}
    effect = opcode.effects[0]
    for name, measure in MEASURES.items():
        for factor in (0, 1, -1, -2):
            if opcode.effects == [effect + factor * measure(value) for value in ARGUMENTS]:
                return {
                    "effect": effect,
                    "jump_effect": opcode.jump_effect if can_jump else 0,
                    "factor": factor,
                    "measure": "" if name == "Value" else f"Measure::{name}",
                }
    sys.exit(f"no measure fits {opcode.name} of 3.{minor}: {opcode.effects}")


def call_slots(name: str, minor: int) -> str:
    if minor >= 13:
        return "SelfOrNull"
    return "MethodOrNull" if minor >= 11 or name == "CALL_METHOD" else "Callable"


def operation_fields(name: str, minor: int) -> dict[str, int | str]:
    is_arithmetic = name.startswith(("BINARY_", "INPLACE_"))
    action, slots = ACTIONS.get(name, ("Arithmetic", 2) if is_arithmetic else ("", 0))
    if name == "COMPARE_OP" and minor < 9:
        action = "CompareOrContains"
    if name == "FOR_ITER" and minor >= 15:  # An index lies on top of the iterator.
        slots = 2
    access = "LoadShiftedName" if name == "LOAD_GLOBAL" and minor >= 11 else ACCESSES.get(name, "")
    return {
        "action": action and f"Action::{action}",
        "operand_slots": slots,
        "access": access and f"Access::{access}",
    }


def initializer(opcode: Opcode, minor: int) -> str:
    """The C++ for its Opcode, without the fields that are zero."""
    flow = flow_of(opcode, minor)
    can_jump = flow in ("Branch", "Jump", "SetupHandler")
    fields: dict[str, int | str] = {"flow": f"Flow::{flow}"}
    if can_jump and (opcode.is_absolute or "BACKWARD" in opcode.name):
        fields["target"] = "Target::Absolute" if opcode.is_absolute else "Target::Backward"
    fields["caches"] = opcode.caches
    if flow not in ("Prefix", "Stop"):
        fields |= effect_fields(opcode, minor, can_jump)
    if opcode.name in CALL_ARGUMENTS:
        fields["call"] = f"CallSlots::{call_slots(opcode.name, minor)}"
        fields["arguments"] = f"CallArguments::{CALL_ARGUMENTS[opcode.name]}"
    if opcode.name == "GET_ITER":
        fields["gets_iterator"] = "true"
    if opcode.name == "PRECALL":
        fields["is_precall"] = "true"
    if opcode.name == "KW_NAMES":
        fields["names_keywords"] = "true"
    if opcode.name in ("LOAD_ATTR", "LOAD_METHOD"):
        fields["name_divisor"] = 2 if minor >= 12 else 1
    if opcode.name in EXCEPT_BEGINNINGS and minor < 9:
        fields["begins_except"] = "true"
    fields |= operation_fields(opcode.name, minor)
    return "{" + ", ".join(f".{name}={value}" for name, value in fields.items() if value) + "}"


def print_table(python: str) -> int:
    """Prints the function that makes the interpreter's table, and returns its minor version."""
    answer = subprocess.check_output([python, "-c", QUERY, json.dumps(ARGUMENTS)])
    minor, opcodes = json.loads(answer)
    alike: dict[str, list[int]] = {}
    for opcode in (Opcode(**fields) for fields in opcodes):
        if opcode.name not in NOT_COMPILED:
            alike.setdefault(initializer(opcode, minor), []).extend(opcode.numbers)
    print(f"OpcodeTable opcodes_3_{minor}() {{")
    print(f"  OpcodeTable table{{.jump_unit = {2 if minor >= 10 else 1}}};")
    for fields, numbers in sorted(alike.items()):
        line = f"table.define({fields}, {{{', '.join(map(str, sorted(numbers)))}}});"
        print(textwrap.fill(line, 100, initial_indent=" " * 2, subsequent_indent=" " * 6))
    print("  return table;\n}\n")
    return int(minor)


def main(pythons: list[str]) -> None:
    print("// Written by scripts/generate_opcode_tables.py. Change that script, not this file.")
    print("// clang-format off")
    print('#include "pysample/cpython/opcodes.hpp"\n')
    print("namespace pysample::cpython {\nnamespace {\n")
    minors = [print_table(python) for python in pythons]
    if minors != list(range(minors[0], minors[-1] + 1)):
        sys.exit(f"the minor versions must follow one another, but are {minors}")
    print("}  // namespace\n")
    print("const OpcodeTable& opcodes_of(int minor) {")
    print("  static const std::array tables{")
    for minor in minors:
        print(f"      opcodes_3_{minor}(),")
    print(f"  }};\n  return tables.at(minor - {minors[0]});\n}}\n")
    print("}  // namespace pysample::cpython")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
