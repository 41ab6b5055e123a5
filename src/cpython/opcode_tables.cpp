// Written by scripts/generate_opcode_tables.py. Change that script, not this file.
// clang-format off
#include "pysample/cpython/opcodes.hpp"

namespace pysample::cpython {
namespace {

OpcodeTable opcodes_3_6() {
  OpcodeTable table{.jump_unit = 1};
  table.define({.flow=Flow::Branch, .effect=1, .jump_effect=-1, .action=Action::Iterate,
      .operand_slots=1}, {93});
  table.define({.flow=Flow::Branch, .target=Target::Absolute, .effect=-1, .jump_effect=-1}, {114,
      115});
  table.define({.flow=Flow::Branch, .target=Target::Absolute, .effect=-1}, {111, 112});
  table.define({.flow=Flow::Branch}, {120});
  table.define({.flow=Flow::Jump, .target=Target::Absolute}, {113});
  table.define({.flow=Flow::Jump}, {110});
  table.define({.flow=Flow::Next, .action=Action::Arithmetic, .operand_slots=1}, {11});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreCell}, {137});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreLocal}, {125});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreModuleName}, {90});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreName}, {97});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Add, .operand_slots=2}, {23});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::AddInPlace, .operand_slots=2}, {55});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Arithmetic, .operand_slots=2}, {16,
      17, 19, 20, 22, 24, 26, 27, 28, 29, 56, 57, 59, 62, 63, 64, 65, 66, 67, 75, 76, 77, 78, 79});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::CompareOrContains, .operand_slots=2},
      {107});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Index, .operand_slots=2}, {25});
  table.define({.flow=Flow::Next, .effect=-1, .begins_except=true}, {1});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .call=CallSlots::Callable,
      .arguments=CallArguments::ListedWithNames}, {141});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .measure=Measure::Bit0,
      .call=CallSlots::Callable, .arguments=CallArguments::Packed}, {142});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .measure=Measure::LowFourBitsSet}, {132});
  table.define({.flow=Flow::Next, .effect=-1, .factor=1, .action=Action::Iterate, .operand_slots=1},
      {92});
  table.define({.flow=Flow::Next, .effect=-1}, {70, 72, 84, 96, 108, 127, 145, 146});
  table.define({.flow=Flow::Next, .effect=-2, .access=Access::StoreName}, {95});
  table.define({.flow=Flow::Next, .effect=-2}, {61, 147});
  table.define({.flow=Flow::Next, .effect=-3, .action=Action::StoreIndex, .operand_slots=3}, {60});
  table.define({.flow=Flow::Next, .effect=-3}, {82, 89});
  table.define({.flow=Flow::Next, .effect=-6}, {88});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadCell}, {136});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadConstant}, {100});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadLocal}, {124});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadName}, {101, 116});
  table.define({.flow=Flow::Next, .effect=1, .begins_except=true}, {4});
  table.define({.flow=Flow::Next, .effect=1, .factor=-1}, {102, 103, 104, 133, 149, 150, 151, 152,
      153, 157, 158});
  table.define({.flow=Flow::Next, .effect=1, .factor=-2}, {105});
  table.define({.flow=Flow::Next, .effect=1}, {51, 52, 71, 109, 135, 148});
  table.define({.flow=Flow::Next, .effect=2}, {5, 81});
  table.define({.flow=Flow::Next, .factor=-1, .call=CallSlots::Callable,
      .arguments=CallArguments::Listed}, {131});
  table.define({.flow=Flow::Next, .factor=-1, .measure=Measure::Bit2}, {155});
  table.define({.flow=Flow::Next, .factor=-1}, {156});
  table.define({.flow=Flow::Next, .factor=1, .measure=Measure::SumOfBytes}, {94});
  table.define({.flow=Flow::Next, .gets_iterator=true}, {68});
  table.define({.flow=Flow::Next, .name_divisor=1}, {106});
  table.define({.flow=Flow::Next}, {2, 3, 9, 10, 12, 15, 50, 69, 73, 85, 86, 87, 91, 98, 126, 138});
  table.define({.flow=Flow::Prefix}, {144});
  table.define({.flow=Flow::SetupHandler, .effect=1, .jump_effect=6}, {143});
  table.define({.flow=Flow::SetupHandler, .jump_effect=5}, {154});
  table.define({.flow=Flow::SetupHandler, .jump_effect=6}, {121, 122});
  table.define({.flow=Flow::Stop}, {80, 83, 119, 130});
  return table;
}

OpcodeTable opcodes_3_7() {
  OpcodeTable table{.jump_unit = 1};
  table.define({.flow=Flow::Branch, .effect=1, .jump_effect=-1, .action=Action::Iterate,
      .operand_slots=1}, {93});
  table.define({.flow=Flow::Branch, .target=Target::Absolute, .effect=-1, .jump_effect=-1}, {114,
      115});
  table.define({.flow=Flow::Branch, .target=Target::Absolute, .effect=-1}, {111, 112});
  table.define({.flow=Flow::Branch}, {120});
  table.define({.flow=Flow::Jump, .target=Target::Absolute}, {113});
  table.define({.flow=Flow::Jump}, {110});
  table.define({.flow=Flow::Next, .action=Action::Arithmetic, .operand_slots=1}, {11});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreCell}, {137});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreLocal}, {125});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreModuleName}, {90});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreName}, {97});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Add, .operand_slots=2}, {23});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::AddInPlace, .operand_slots=2}, {55});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Arithmetic, .operand_slots=2}, {16,
      17, 19, 20, 22, 24, 26, 27, 28, 29, 56, 57, 59, 62, 63, 64, 65, 66, 67, 75, 76, 77, 78, 79});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::CompareOrContains, .operand_slots=2},
      {107});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Index, .operand_slots=2}, {25});
  table.define({.flow=Flow::Next, .effect=-1, .begins_except=true}, {1});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .call=CallSlots::Callable,
      .arguments=CallArguments::ListedWithNames}, {141});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .call=CallSlots::MethodOrNull,
      .arguments=CallArguments::Listed}, {161});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .measure=Measure::Bit0,
      .call=CallSlots::Callable, .arguments=CallArguments::Packed}, {142});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .measure=Measure::LowFourBitsSet}, {132});
  table.define({.flow=Flow::Next, .effect=-1, .factor=1, .action=Action::Iterate, .operand_slots=1},
      {92});
  table.define({.flow=Flow::Next, .effect=-1}, {70, 72, 84, 96, 108, 145, 146});
  table.define({.flow=Flow::Next, .effect=-2, .access=Access::StoreName}, {95});
  table.define({.flow=Flow::Next, .effect=-2}, {61, 147});
  table.define({.flow=Flow::Next, .effect=-3, .action=Action::StoreIndex, .operand_slots=3}, {60});
  table.define({.flow=Flow::Next, .effect=-3}, {82, 89});
  table.define({.flow=Flow::Next, .effect=-6}, {88});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadCell}, {136});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadConstant}, {100});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadLocal}, {124});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadName}, {101, 116});
  table.define({.flow=Flow::Next, .effect=1, .begins_except=true}, {4});
  table.define({.flow=Flow::Next, .effect=1, .factor=-1}, {102, 103, 104, 133, 149, 150, 151, 152,
      153, 157, 158});
  table.define({.flow=Flow::Next, .effect=1, .factor=-2}, {105});
  table.define({.flow=Flow::Next, .effect=1, .name_divisor=1}, {160});
  table.define({.flow=Flow::Next, .effect=1}, {51, 52, 71, 109, 135, 148});
  table.define({.flow=Flow::Next, .effect=2}, {5, 81});
  table.define({.flow=Flow::Next, .factor=-1, .call=CallSlots::Callable,
      .arguments=CallArguments::Listed}, {131});
  table.define({.flow=Flow::Next, .factor=-1, .measure=Measure::Bit2}, {155});
  table.define({.flow=Flow::Next, .factor=-1}, {156});
  table.define({.flow=Flow::Next, .factor=1, .measure=Measure::SumOfBytes}, {94});
  table.define({.flow=Flow::Next, .gets_iterator=true}, {68});
  table.define({.flow=Flow::Next, .name_divisor=1}, {106});
  table.define({.flow=Flow::Next}, {2, 3, 9, 10, 12, 15, 50, 69, 73, 85, 86, 87, 91, 98, 126, 138});
  table.define({.flow=Flow::Prefix}, {144});
  table.define({.flow=Flow::SetupHandler, .effect=1, .jump_effect=6}, {143});
  table.define({.flow=Flow::SetupHandler, .jump_effect=5}, {154});
  table.define({.flow=Flow::SetupHandler, .jump_effect=6}, {121, 122});
  table.define({.flow=Flow::Stop}, {80, 83, 119, 130});
  return table;
}

OpcodeTable opcodes_3_8() {
  OpcodeTable table{.jump_unit = 1};
  table.define({.flow=Flow::Branch, .effect=1, .jump_effect=-1, .action=Action::Iterate,
      .operand_slots=1}, {93});
  table.define({.flow=Flow::Branch, .target=Target::Absolute, .effect=-1, .jump_effect=-1}, {114,
      115});
  table.define({.flow=Flow::Branch, .target=Target::Absolute, .effect=-1}, {111, 112});
  table.define({.flow=Flow::Jump, .target=Target::Absolute}, {113});
  table.define({.flow=Flow::Jump}, {110});
  table.define({.flow=Flow::Next, .action=Action::Arithmetic, .operand_slots=1}, {11});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreCell}, {137});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreLocal}, {125});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreModuleName}, {90});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreName}, {97});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Add, .operand_slots=2}, {23});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::AddInPlace, .operand_slots=2}, {55});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Arithmetic, .operand_slots=2}, {16,
      17, 19, 20, 22, 24, 26, 27, 28, 29, 56, 57, 59, 62, 63, 64, 65, 66, 67, 75, 76, 77, 78, 79});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::CompareOrContains, .operand_slots=2},
      {107});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Index, .operand_slots=2}, {25});
  table.define({.flow=Flow::Next, .effect=-1, .begins_except=true}, {1});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .call=CallSlots::Callable,
      .arguments=CallArguments::ListedWithNames}, {141});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .call=CallSlots::MethodOrNull,
      .arguments=CallArguments::Listed}, {161});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .measure=Measure::Bit0,
      .call=CallSlots::Callable, .arguments=CallArguments::Packed}, {142});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .measure=Measure::LowFourBitsSet}, {132});
  table.define({.flow=Flow::Next, .effect=-1, .factor=1, .action=Action::Iterate, .operand_slots=1},
      {92});
  table.define({.flow=Flow::Next, .effect=-1}, {70, 72, 84, 96, 108, 145, 146});
  table.define({.flow=Flow::Next, .effect=-2, .access=Access::StoreName}, {95});
  table.define({.flow=Flow::Next, .effect=-2}, {61, 147});
  table.define({.flow=Flow::Next, .effect=-3, .action=Action::StoreIndex, .operand_slots=3}, {60});
  table.define({.flow=Flow::Next, .effect=-3}, {82, 89});
  table.define({.flow=Flow::Next, .effect=-6}, {88, 163});
  table.define({.flow=Flow::Next, .effect=-7, .begins_except=true}, {54});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadCell}, {136});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadConstant}, {100});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadLocal}, {124});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadName}, {101, 116});
  table.define({.flow=Flow::Next, .effect=1, .begins_except=true}, {4});
  table.define({.flow=Flow::Next, .effect=1, .factor=-1}, {102, 103, 104, 133, 149, 150, 151, 152,
      153, 157, 158});
  table.define({.flow=Flow::Next, .effect=1, .factor=-2}, {105});
  table.define({.flow=Flow::Next, .effect=1, .name_divisor=1}, {160});
  table.define({.flow=Flow::Next, .effect=1}, {51, 52, 71, 109, 135, 148});
  table.define({.flow=Flow::Next, .effect=2}, {5, 81});
  table.define({.flow=Flow::Next, .effect=6}, {53});
  table.define({.flow=Flow::Next, .factor=-1, .call=CallSlots::Callable,
      .arguments=CallArguments::Listed}, {131});
  table.define({.flow=Flow::Next, .factor=-1, .measure=Measure::Bit2}, {155});
  table.define({.flow=Flow::Next, .factor=-1}, {156});
  table.define({.flow=Flow::Next, .factor=1, .measure=Measure::SumOfBytes}, {94});
  table.define({.flow=Flow::Next, .gets_iterator=true}, {68});
  table.define({.flow=Flow::Next, .name_divisor=1}, {106});
  table.define({.flow=Flow::Next}, {2, 3, 6, 9, 10, 12, 15, 50, 69, 73, 85, 86, 87, 91, 98, 126,
      138, 162});
  table.define({.flow=Flow::Prefix}, {144});
  table.define({.flow=Flow::SetupHandler, .effect=1, .jump_effect=6}, {143});
  table.define({.flow=Flow::SetupHandler, .jump_effect=5}, {154});
  table.define({.flow=Flow::SetupHandler, .jump_effect=6}, {122});
  table.define({.flow=Flow::Stop}, {83, 130});
  return table;
}

OpcodeTable opcodes_3_9() {
  OpcodeTable table{.jump_unit = 1};
  table.define({.flow=Flow::Branch, .effect=1, .jump_effect=-1, .action=Action::Iterate,
      .operand_slots=1}, {93});
  table.define({.flow=Flow::Branch, .effect=1, .jump_effect=6}, {143});
  table.define({.flow=Flow::Branch, .jump_effect=5}, {154});
  table.define({.flow=Flow::Branch, .jump_effect=6}, {122});
  table.define({.flow=Flow::Branch, .target=Target::Absolute, .effect=-1, .jump_effect=-1}, {114,
      115});
  table.define({.flow=Flow::Branch, .target=Target::Absolute, .effect=-1}, {111, 112});
  table.define({.flow=Flow::Branch, .target=Target::Absolute, .effect=-2, .jump_effect=-2}, {121});
  table.define({.flow=Flow::Jump, .target=Target::Absolute}, {113});
  table.define({.flow=Flow::Jump}, {110});
  table.define({.flow=Flow::Next, .action=Action::Arithmetic, .operand_slots=1}, {11});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreCell}, {137});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreLocal}, {125});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreModuleName}, {90});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreName}, {97});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Add, .operand_slots=2}, {23});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::AddInPlace, .operand_slots=2}, {55});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Arithmetic, .operand_slots=2}, {16,
      17, 19, 20, 22, 24, 26, 27, 28, 29, 56, 57, 59, 62, 63, 64, 65, 66, 67, 75, 76, 77, 78, 79,
      107});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Contains, .operand_slots=2}, {118});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Index, .operand_slots=2}, {25});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .call=CallSlots::Callable,
      .arguments=CallArguments::ListedWithNames}, {141});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .call=CallSlots::MethodOrNull,
      .arguments=CallArguments::Listed}, {161});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .measure=Measure::Bit0,
      .call=CallSlots::Callable, .arguments=CallArguments::Packed}, {142});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .measure=Measure::LowFourBitsSet}, {132});
  table.define({.flow=Flow::Next, .effect=-1, .factor=1, .action=Action::Iterate, .operand_slots=1},
      {92});
  table.define({.flow=Flow::Next, .effect=-1}, {1, 70, 72, 84, 96, 108, 117, 145, 146, 162, 163,
      164, 165});
  table.define({.flow=Flow::Next, .effect=-2, .access=Access::StoreName}, {95});
  table.define({.flow=Flow::Next, .effect=-2}, {61, 147});
  table.define({.flow=Flow::Next, .effect=-3, .action=Action::StoreIndex, .operand_slots=3}, {60});
  table.define({.flow=Flow::Next, .effect=-3}, {89});
  table.define({.flow=Flow::Next, .effect=-7}, {54});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadCell}, {136});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadConstant}, {100});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadLocal}, {124});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadName}, {101, 116});
  table.define({.flow=Flow::Next, .effect=1, .factor=-1}, {102, 103, 104, 133, 157});
  table.define({.flow=Flow::Next, .effect=1, .factor=-2}, {105});
  table.define({.flow=Flow::Next, .effect=1, .name_divisor=1}, {160});
  table.define({.flow=Flow::Next, .effect=1}, {4, 49, 51, 52, 71, 74, 109, 135, 148});
  table.define({.flow=Flow::Next, .effect=2}, {5});
  table.define({.flow=Flow::Next, .factor=-1, .call=CallSlots::Callable,
      .arguments=CallArguments::Listed}, {131});
  table.define({.flow=Flow::Next, .factor=-1, .measure=Measure::Bit2}, {155});
  table.define({.flow=Flow::Next, .factor=-1}, {156});
  table.define({.flow=Flow::Next, .factor=1, .measure=Measure::SumOfBytes}, {94});
  table.define({.flow=Flow::Next, .gets_iterator=true}, {68});
  table.define({.flow=Flow::Next, .name_divisor=1}, {106});
  table.define({.flow=Flow::Next}, {2, 3, 6, 9, 10, 12, 15, 50, 69, 73, 82, 85, 86, 87, 91, 98, 126,
      138});
  table.define({.flow=Flow::Prefix}, {144});
  table.define({.flow=Flow::Stop}, {48, 83, 130});
  return table;
}

OpcodeTable opcodes_3_10() {
  OpcodeTable table{.jump_unit = 2};
  table.define({.flow=Flow::Branch, .effect=1, .jump_effect=-1, .action=Action::Iterate,
      .operand_slots=1}, {93});
  table.define({.flow=Flow::Branch, .effect=1, .jump_effect=6}, {143});
  table.define({.flow=Flow::Branch, .jump_effect=5}, {154});
  table.define({.flow=Flow::Branch, .jump_effect=6}, {122});
  table.define({.flow=Flow::Branch, .target=Target::Absolute, .effect=-1, .jump_effect=-1}, {114,
      115});
  table.define({.flow=Flow::Branch, .target=Target::Absolute, .effect=-1}, {111, 112});
  table.define({.flow=Flow::Branch, .target=Target::Absolute, .effect=-2, .jump_effect=-2}, {121});
  table.define({.flow=Flow::Jump, .target=Target::Absolute}, {113});
  table.define({.flow=Flow::Jump}, {110});
  table.define({.flow=Flow::Next, .action=Action::Arithmetic, .operand_slots=1}, {11});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreCell}, {137});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreLocal}, {125});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreModuleName}, {90});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreName}, {97});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Add, .operand_slots=2}, {23});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::AddInPlace, .operand_slots=2}, {55});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Arithmetic, .operand_slots=2}, {16,
      17, 19, 20, 22, 24, 26, 27, 28, 29, 56, 57, 59, 62, 63, 64, 65, 66, 67, 75, 76, 77, 78, 79,
      107});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Contains, .operand_slots=2}, {118});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Index, .operand_slots=2}, {25});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .call=CallSlots::Callable,
      .arguments=CallArguments::ListedWithNames}, {141});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .call=CallSlots::MethodOrNull,
      .arguments=CallArguments::Listed}, {161});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .measure=Measure::Bit0,
      .call=CallSlots::Callable, .arguments=CallArguments::Packed}, {142});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .measure=Measure::LowFourBitsSet}, {132});
  table.define({.flow=Flow::Next, .effect=-1, .factor=1, .action=Action::Iterate, .operand_slots=1},
      {92});
  table.define({.flow=Flow::Next, .effect=-1}, {1, 70, 72, 84, 96, 108, 117, 145, 146, 152, 162,
      163, 164, 165});
  table.define({.flow=Flow::Next, .effect=-2, .access=Access::StoreName}, {95});
  table.define({.flow=Flow::Next, .effect=-2}, {61, 147});
  table.define({.flow=Flow::Next, .effect=-3, .action=Action::StoreIndex, .operand_slots=3}, {60});
  table.define({.flow=Flow::Next, .effect=-3}, {89});
  table.define({.flow=Flow::Next, .effect=-7}, {54});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadCell}, {136});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadConstant}, {100});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadLocal}, {124});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadName}, {101, 116});
  table.define({.flow=Flow::Next, .effect=1, .factor=-1}, {102, 103, 104, 133, 157});
  table.define({.flow=Flow::Next, .effect=1, .factor=-2}, {105});
  table.define({.flow=Flow::Next, .effect=1, .name_divisor=1}, {160});
  table.define({.flow=Flow::Next, .effect=1}, {4, 30, 31, 32, 49, 51, 52, 71, 74, 109, 135, 148});
  table.define({.flow=Flow::Next, .effect=2}, {5, 33});
  table.define({.flow=Flow::Next, .factor=-1, .call=CallSlots::Callable,
      .arguments=CallArguments::Listed}, {131});
  table.define({.flow=Flow::Next, .factor=-1, .measure=Measure::Bit2}, {155});
  table.define({.flow=Flow::Next, .factor=-1}, {156});
  table.define({.flow=Flow::Next, .factor=1, .measure=Measure::SumOfBytes}, {94});
  table.define({.flow=Flow::Next, .gets_iterator=true}, {68});
  table.define({.flow=Flow::Next, .name_divisor=1}, {106});
  table.define({.flow=Flow::Next}, {2, 3, 6, 9, 10, 12, 15, 34, 50, 69, 73, 82, 85, 86, 87, 91, 98,
      99, 126, 129, 138});
  table.define({.flow=Flow::Prefix}, {144});
  table.define({.flow=Flow::Stop}, {83, 119, 130});
  return table;
}

OpcodeTable opcodes_3_11() {
  OpcodeTable table{.jump_unit = 2};
  table.define({.flow=Flow::Branch, .effect=-1, .jump_effect=-1}, {114, 115, 128, 129});
  table.define({.flow=Flow::Branch, .effect=-1}, {111, 112});
  table.define({.flow=Flow::Branch, .effect=1, .jump_effect=-1, .action=Action::Iterate,
      .operand_slots=1}, {93});
  table.define({.flow=Flow::Branch, .jump_effect=-1}, {123});
  table.define({.flow=Flow::Branch, .target=Target::Backward, .effect=-1, .jump_effect=-1}, {173,
      174, 175, 176});
  table.define({.flow=Flow::Jump, .target=Target::Backward}, {38, 134, 140});
  table.define({.flow=Flow::Jump}, {110});
  table.define({.flow=Flow::Next, .action=Action::Arithmetic, .operand_slots=1}, {11});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .action=Action::ByArgument,
      .operand_slots=2}, {3, 4, 5, 6, 7, 8, 13, 14, 16, 122});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .factor=1, .action=Action::Iterate,
      .operand_slots=1}, {92, 177, 178, 179, 180});
  table.define({.flow=Flow::Next, .caches=1, .effect=-3, .action=Action::StoreIndex,
      .operand_slots=3}, {60, 168, 169, 170});
  table.define({.flow=Flow::Next, .caches=1, .factor=-1, .call=CallSlots::MethodOrNull,
      .arguments=CallArguments::Listed, .is_precall=true}, {64, 65, 66, 67, 72, 73, 76, 77, 78, 79,
      80, 81, 113, 121, 127, 141, 143, 166});
  table.define({.flow=Flow::Next, .caches=10, .effect=1, .name_divisor=1}, {56, 57, 58, 59, 62, 63,
      160});
  table.define({.flow=Flow::Next, .caches=2, .effect=-1, .action=Action::Arithmetic,
      .operand_slots=2}, {26, 27, 28, 29, 107});
  table.define({.flow=Flow::Next, .caches=4, .effect=-1, .action=Action::Index, .operand_slots=2},
      {17, 18, 19, 20, 21, 25});
  table.define({.flow=Flow::Next, .caches=4, .effect=-1, .call=CallSlots::MethodOrNull,
      .arguments=CallArguments::Listed}, {22, 23, 24, 171});
  table.define({.flow=Flow::Next, .caches=4, .effect=-2, .access=Access::StoreName}, {95, 153, 154,
      158, 159});
  table.define({.flow=Flow::Next, .caches=4, .name_divisor=1}, {39, 40, 41, 42, 43, 106});
  table.define({.flow=Flow::Next, .caches=5, .effect=1, .factor=1, .measure=Measure::Bit0,
      .access=Access::LoadShiftedName}, {47, 48, 55, 116});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreCell}, {138});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreLocal}, {125, 161, 167});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreModuleName}, {90});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreName}, {97});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Contains, .operand_slots=2}, {118});
  table.define({.flow=Flow::Next, .effect=-1}, {1, 70, 84, 88, 89, 96, 108, 117, 145, 146, 162, 163,
      164, 165});
  table.define({.flow=Flow::Next, .effect=-2, .factor=-1, .measure=Measure::Bit0,
      .call=CallSlots::MethodOrNull, .arguments=CallArguments::Packed}, {142});
  table.define({.flow=Flow::Next, .effect=-2}, {54, 61, 147, 152});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadCell}, {137});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadConstant}, {44, 100});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadLocal}, {45, 46, 124});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadName}, {101});
  table.define({.flow=Flow::Next, .effect=1, .factor=-1}, {102, 103, 104, 133, 157});
  table.define({.flow=Flow::Next, .effect=1, .factor=-2}, {105});
  table.define({.flow=Flow::Next, .effect=1}, {2, 30, 31, 32, 33, 35, 49, 51, 52, 53, 71, 74, 75,
      109, 120, 136, 148});
  table.define({.flow=Flow::Next, .factor=-1, .measure=Measure::Bit2}, {155});
  table.define({.flow=Flow::Next, .factor=-1, .measure=Measure::LowFourBitsSet}, {132});
  table.define({.flow=Flow::Next, .factor=-1}, {156});
  table.define({.flow=Flow::Next, .factor=1, .measure=Measure::SumOfBytes}, {94});
  table.define({.flow=Flow::Next, .gets_iterator=true}, {68});
  table.define({.flow=Flow::Next, .names_keywords=true}, {172});
  table.define({.flow=Flow::Next}, {9, 10, 12, 15, 36, 37, 50, 69, 82, 85, 86, 87, 91, 98, 99, 126,
      131, 135, 139, 149, 150, 151});
  table.define({.flow=Flow::Prefix}, {34, 144});
  table.define({.flow=Flow::Stop}, {83, 119, 130});
  return table;
}

OpcodeTable opcodes_3_12() {
  OpcodeTable table{.jump_unit = 2};
  table.define({.flow=Flow::Branch, .caches=1, .effect=1, .jump_effect=1, .action=Action::Iterate,
      .operand_slots=1}, {62, 63, 64, 65, 93, 248});
  table.define({.flow=Flow::Branch, .caches=1}, {123, 168});
  table.define({.flow=Flow::Branch, .effect=-1, .jump_effect=-1}, {114, 115, 128, 129, 238, 239,
      249, 250});
  table.define({.flow=Flow::Jump, .target=Target::Backward}, {134, 140, 246});
  table.define({.flow=Flow::Jump}, {110, 245});
  table.define({.flow=Flow::Next, .action=Action::Arithmetic, .operand_slots=1}, {11});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .action=Action::Arithmetic,
      .operand_slots=2}, {57, 58, 59, 107});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .action=Action::ByArgument,
      .operand_slots=2}, {6, 7, 8, 10, 13, 14, 16, 18, 122});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .action=Action::Index, .operand_slots=2},
      {19, 20, 21, 22, 25});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .factor=1, .action=Action::Iterate,
      .operand_slots=1}, {92, 161, 166, 167});
  table.define({.flow=Flow::Next, .caches=1, .effect=-2, .factor=1, .measure=Measure::Bit0}, {66,
      67, 141, 237});
  table.define({.flow=Flow::Next, .caches=1, .effect=-3, .action=Action::StoreIndex,
      .operand_slots=3}, {60, 159, 160});
  table.define({.flow=Flow::Next, .caches=3, .effect=-1, .factor=-1, .call=CallSlots::MethodOrNull,
      .arguments=CallArguments::Listed}, {23, 24, 28, 29, 34, 38, 39, 40, 41, 42, 43, 44, 45, 46,
      47, 48, 56, 171, 241});
  table.define({.flow=Flow::Next, .caches=4, .effect=-2, .access=Access::StoreName}, {95, 113, 148,
      153});
  table.define({.flow=Flow::Next, .caches=4, .effect=1, .factor=1, .measure=Measure::Bit0,
      .access=Access::LoadShiftedName}, {111, 112, 116});
  table.define({.flow=Flow::Next, .caches=9, .factor=1, .measure=Measure::Bit0, .name_divisor=2},
      {70, 72, 73, 76, 77, 78, 79, 80, 81, 82, 106});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreCell}, {138});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreLocal}, {125, 154, 158});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreModuleName}, {90});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreName}, {97});
  table.define({.flow=Flow::Next, .effect=-1, .action=Action::Contains, .operand_slots=2}, {118});
  table.define({.flow=Flow::Next, .effect=-1}, {1, 5, 55, 89, 96, 108, 117, 145, 146, 162, 163, 164,
      165, 174, 252});
  table.define({.flow=Flow::Next, .effect=-2, .action=Action::Slice, .operand_slots=3}, {26});
  table.define({.flow=Flow::Next, .effect=-2, .factor=-1, .measure=Measure::Bit0,
      .call=CallSlots::MethodOrNull, .arguments=CallArguments::Packed}, {142, 244});
  table.define({.flow=Flow::Next, .effect=-2}, {4, 54, 61, 147, 152, 251});
  table.define({.flow=Flow::Next, .effect=-4, .action=Action::StoreSlice, .operand_slots=4}, {27});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadCell}, {137});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadConstant}, {84, 100});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadLocal}, {86, 88, 124, 127});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadName}, {101});
  table.define({.flow=Flow::Next, .effect=1, .factor=-1}, {102, 103, 104, 133, 157});
  table.define({.flow=Flow::Next, .effect=1, .factor=-2}, {105});
  table.define({.flow=Flow::Next, .effect=1}, {2, 30, 31, 32, 33, 35, 49, 51, 52, 53, 71, 74, 75,
      87, 109, 120, 136, 143});
  table.define({.flow=Flow::Next, .factor=-1, .measure=Measure::Bit2}, {155});
  table.define({.flow=Flow::Next, .factor=-1, .measure=Measure::LowFourBitsSet}, {132});
  table.define({.flow=Flow::Next, .factor=-1}, {156});
  table.define({.flow=Flow::Next, .factor=1, .measure=Measure::SumOfBytes}, {94});
  table.define({.flow=Flow::Next, .gets_iterator=true}, {68});
  table.define({.flow=Flow::Next, .names_keywords=true}, {172});
  table.define({.flow=Flow::Next}, {9, 12, 15, 36, 37, 50, 69, 85, 91, 98, 99, 126, 131, 135, 139,
      149, 150, 151, 173, 175, 176, 240, 243});
  table.define({.flow=Flow::Prefix}, {144});
  table.define({.flow=Flow::Stop}, {83, 119, 121, 130, 242, 247});
  return table;
}

OpcodeTable opcodes_3_13() {
  OpcodeTable table{.jump_unit = 2};
  table.define({.flow=Flow::Branch, .caches=1, .effect=-1, .jump_effect=-1}, {97, 98, 99, 100, 250,
      251, 252, 253});
  table.define({.flow=Flow::Branch, .caches=1, .effect=1, .jump_effect=1, .action=Action::Iterate,
      .operand_slots=1}, {72, 187, 188, 189, 190, 243});
  table.define({.flow=Flow::Branch, .caches=1}, {104, 208});
  table.define({.flow=Flow::Jump, .target=Target::Backward, .caches=1}, {77, 249});
  table.define({.flow=Flow::Jump, .target=Target::Backward}, {78});
  table.define({.flow=Flow::Jump}, {79, 248});
  table.define({.flow=Flow::Next, .access=Access::StoreAndLoadLocals}, {111});
  table.define({.flow=Flow::Next, .action=Action::Arithmetic, .operand_slots=1}, {42});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .action=Action::Arithmetic,
      .operand_slots=2}, {58, 182, 183, 184});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .action=Action::ByArgument,
      .operand_slots=2}, {3, 45, 150, 151, 152, 153, 154, 155, 156});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .action=Action::Contains,
      .operand_slots=2}, {59, 185, 186});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .action=Action::Index, .operand_slots=2},
      {5, 157, 158, 159, 160, 161});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .factor=1, .action=Action::Iterate,
      .operand_slots=1}, {117, 220, 221, 222});
  table.define({.flow=Flow::Next, .caches=1, .effect=-2, .factor=1, .measure=Measure::Bit0}, {93,
      205, 206, 242});
  table.define({.flow=Flow::Next, .caches=1, .effect=-3, .action=Action::StoreIndex,
      .operand_slots=3}, {39, 212, 213});
  table.define({.flow=Flow::Next, .caches=3, .effect=-1, .factor=-1, .call=CallSlots::SelfOrNull,
      .arguments=CallArguments::Listed}, {53, 162, 163, 164, 165, 166, 167, 168, 169, 170, 171, 172,
      173, 174, 175, 176, 177, 178, 179, 180, 181, 244});
  table.define({.flow=Flow::Next, .caches=3}, {40, 214, 215, 216, 217, 218, 219});
  table.define({.flow=Flow::Next, .caches=4, .effect=-2, .access=Access::StoreName}, {108, 209, 210,
      211});
  table.define({.flow=Flow::Next, .caches=4, .effect=1, .factor=1, .measure=Measure::Bit0,
      .access=Access::LoadShiftedName}, {91, 203, 204});
  table.define({.flow=Flow::Next, .caches=9, .factor=1, .measure=Measure::Bit0, .name_divisor=2},
      {82, 191, 192, 193, 194, 195, 196, 197, 198, 199, 200, 201, 202});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreCell}, {109});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreLocal}, {110});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreModuleName}, {114});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreName}, {113});
  table.define({.flow=Flow::Next, .effect=-1}, {8, 11, 12, 13, 15, 31, 32, 56, 63, 68, 69, 75, 76,
      80, 81, 105, 106, 107, 237, 238});
  table.define({.flow=Flow::Next, .effect=-2, .action=Action::Slice, .operand_slots=3}, {4});
  table.define({.flow=Flow::Next, .effect=-2, .factor=-1, .call=CallSlots::SelfOrNull,
      .arguments=CallArguments::ListedWithNames}, {57, 245});
  table.define({.flow=Flow::Next, .effect=-2, .factor=-1, .measure=Measure::Bit0,
      .call=CallSlots::SelfOrNull, .arguments=CallArguments::Packed}, {54, 246});
  table.define({.flow=Flow::Next, .effect=-2}, {9, 10, 95, 96, 112});
  table.define({.flow=Flow::Next, .effect=-4, .action=Action::StoreSlice, .operand_slots=4}, {38});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadCell}, {84});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadConstant}, {83});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadLocal}, {85, 87});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadName}, {92});
  table.define({.flow=Flow::Next, .effect=1, .factor=-1}, {47, 49, 50, 51, 52});
  table.define({.flow=Flow::Next, .effect=1, .factor=-2}, {48});
  table.define({.flow=Flow::Next, .effect=1}, {1, 2, 18, 20, 23, 24, 25, 27, 28, 29, 33, 34, 35, 44,
      61, 74, 86});
  table.define({.flow=Flow::Next, .effect=2, .access=Access::LoadTwoLocals}, {88});
  table.define({.flow=Flow::Next, .factor=-1}, {46});
  table.define({.flow=Flow::Next, .factor=1, .measure=Measure::SumOfBytes}, {116});
  table.define({.flow=Flow::Next, .gets_iterator=true}, {19});
  table.define({.flow=Flow::Next}, {6, 7, 14, 16, 21, 26, 30, 37, 41, 43, 55, 60, 62, 64, 65, 66,
      67, 73, 89, 90, 94, 115, 118, 149, 207, 236, 241});
  table.define({.flow=Flow::Prefix}, {71});
  table.define({.flow=Flow::Stop}, {36, 101, 102, 103, 239, 240});
  return table;
}

OpcodeTable opcodes_3_14() {
  OpcodeTable table{.jump_unit = 2};
  table.define({.flow=Flow::Branch, .caches=1, .effect=-1, .jump_effect=-1}, {100, 101, 102, 103,
      241, 242, 243, 244});
  table.define({.flow=Flow::Branch, .caches=1, .effect=1, .jump_effect=1, .action=Action::Iterate,
      .operand_slots=1}, {70, 171, 172, 173, 174, 237});
  table.define({.flow=Flow::Branch, .caches=1}, {106, 197});
  table.define({.flow=Flow::Jump, .target=Target::Backward, .caches=1}, {75, 175, 176, 253});
  table.define({.flow=Flow::Jump, .target=Target::Backward}, {76});
  table.define({.flow=Flow::Jump}, {77, 239});
  table.define({.flow=Flow::Next, .access=Access::StoreAndLoadLocals}, {113});
  table.define({.flow=Flow::Next, .action=Action::Arithmetic, .operand_slots=1}, {41});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .action=Action::Arithmetic,
      .operand_slots=2}, {56, 166, 167, 168});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .action=Action::Contains,
      .operand_slots=2}, {57, 169, 170});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .factor=1, .action=Action::Iterate,
      .operand_slots=1}, {119, 209, 210, 211});
  table.define({.flow=Flow::Next, .caches=1, .effect=-2, .factor=1, .measure=Measure::Bit0}, {96,
      194, 195, 249});
  table.define({.flow=Flow::Next, .caches=1, .effect=-3, .action=Action::StoreIndex,
      .operand_slots=3}, {38, 201, 202});
  table.define({.flow=Flow::Next, .caches=3, .effect=-1, .factor=-1, .call=CallSlots::SelfOrNull,
      .arguments=CallArguments::Listed}, {52, 143, 144, 145, 146, 147, 148, 149, 150, 154, 155, 156,
      157, 158, 159, 160, 161, 162, 163, 164, 165, 250});
  table.define({.flow=Flow::Next, .caches=3, .effect=-2, .factor=-1, .call=CallSlots::SelfOrNull,
      .arguments=CallArguments::ListedWithNames}, {55, 151, 152, 153, 251});
  table.define({.flow=Flow::Next, .caches=3}, {39, 203, 204, 205, 206, 207, 208});
  table.define({.flow=Flow::Next, .caches=4, .effect=-2, .access=Access::StoreName}, {110, 198, 199,
      200});
  table.define({.flow=Flow::Next, .caches=4, .effect=1, .factor=1, .measure=Measure::Bit0,
      .access=Access::LoadShiftedName}, {92, 192, 193});
  table.define({.flow=Flow::Next, .caches=5, .effect=-1, .action=Action::ByArgument,
      .operand_slots=2}, {3, 44, 129, 130, 131, 132, 133, 134, 135, 136, 137, 138, 139, 140, 141,
      142});
  table.define({.flow=Flow::Next, .caches=9, .factor=1, .measure=Measure::Bit0, .name_divisor=2},
      {80, 177, 178, 179, 180, 181, 182, 183, 184, 185, 186, 187, 188, 189});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreCell}, {111});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreLocal}, {112});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreModuleName}, {116});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreName}, {115});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .measure=Measure::Bit0}, {45});
  table.define({.flow=Flow::Next, .effect=-1}, {2, 7, 9, 10, 11, 13, 29, 30, 31, 54, 61, 66, 67, 73,
      74, 78, 79, 107, 108, 109, 234, 235, 236});
  table.define({.flow=Flow::Next, .effect=-2, .action=Action::Slice, .operand_slots=3}, {1});
  table.define({.flow=Flow::Next, .effect=-2}, {8, 68, 98, 99, 114, 248});
  table.define({.flow=Flow::Next, .effect=-3, .call=CallSlots::SelfOrNull,
      .arguments=CallArguments::Packed}, {4, 252});
  table.define({.flow=Flow::Next, .effect=-4, .action=Action::StoreSlice, .operand_slots=4}, {37});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadArgument}, {94});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadCell}, {83});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadConstant}, {82, 190, 191});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadLocal}, {84, 86, 88});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadName}, {93});
  table.define({.flow=Flow::Next, .effect=1, .factor=-1}, {46, 48, 49, 50, 51});
  table.define({.flow=Flow::Next, .effect=1, .factor=-2}, {47});
  table.define({.flow=Flow::Next, .effect=1}, {15, 18, 21, 22, 24, 25, 26, 32, 33, 34, 43, 59, 72,
      81, 85, 95});
  table.define({.flow=Flow::Next, .effect=2, .access=Access::LoadTwoLocals}, {87, 89});
  table.define({.flow=Flow::Next, .factor=1, .measure=Measure::SumOfBytes}, {118});
  table.define({.flow=Flow::Next, .gets_iterator=true}, {16});
  table.define({.flow=Flow::Next}, {5, 6, 12, 14, 19, 23, 27, 28, 36, 40, 42, 53, 58, 60, 62, 63,
      64, 65, 71, 90, 91, 97, 117, 120, 128, 196, 240, 245, 247});
  table.define({.flow=Flow::Prefix}, {69});
  table.define({.flow=Flow::Stop}, {35, 104, 105, 246});
  return table;
}

OpcodeTable opcodes_3_15() {
  OpcodeTable table{.jump_unit = 2};
  table.define({.flow=Flow::Branch, .caches=1, .effect=-1, .jump_effect=-1}, {99, 100, 101, 102,
      240, 241, 242, 243});
  table.define({.flow=Flow::Branch, .caches=1, .effect=1, .jump_effect=1, .action=Action::Iterate,
      .operand_slots=2}, {68, 174, 175, 176, 177, 178, 236});
  table.define({.flow=Flow::Branch, .caches=1}, {105, 202, 203, 204});
  table.define({.flow=Flow::Jump, .target=Target::Backward, .caches=1}, {74, 181, 182, 252});
  table.define({.flow=Flow::Jump, .target=Target::Backward}, {75});
  table.define({.flow=Flow::Jump}, {76, 238});
  table.define({.flow=Flow::Next, .access=Access::StoreAndLoadLocals}, {112});
  table.define({.flow=Flow::Next, .action=Action::Arithmetic, .operand_slots=1}, {39});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .action=Action::Arithmetic,
      .operand_slots=2}, {54, 169, 170, 171});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .action=Action::Contains,
      .operand_slots=2}, {55, 172, 173});
  table.define({.flow=Flow::Next, .caches=1, .effect=-1, .factor=1, .action=Action::Iterate,
      .operand_slots=1}, {118, 216, 217, 218});
  table.define({.flow=Flow::Next, .caches=1, .effect=-2, .factor=1, .measure=Measure::Bit0}, {95,
      198, 199, 248});
  table.define({.flow=Flow::Next, .caches=1, .effect=-3, .action=Action::StoreIndex,
      .operand_slots=3}, {36, 208, 209});
  table.define({.flow=Flow::Next, .caches=1, .effect=-3, .call=CallSlots::SelfOrNull,
      .arguments=CallArguments::Packed}, {4, 151, 152, 251});
  table.define({.flow=Flow::Next, .caches=1, .effect=1, .gets_iterator=true}, {70, 179, 180});
  table.define({.flow=Flow::Next, .caches=1}, {128, 200, 201, 244});
  table.define({.flow=Flow::Next, .caches=3, .effect=-1, .factor=-1, .call=CallSlots::SelfOrNull,
      .arguments=CallArguments::Listed}, {50, 144, 145, 146, 147, 148, 149, 150, 153, 157, 158, 159,
      160, 161, 162, 163, 164, 165, 166, 167, 168, 249});
  table.define({.flow=Flow::Next, .caches=3, .effect=-2, .factor=-1, .call=CallSlots::SelfOrNull,
      .arguments=CallArguments::ListedWithNames}, {53, 154, 155, 156, 250});
  table.define({.flow=Flow::Next, .caches=3}, {37, 210, 211, 212, 213, 214, 215});
  table.define({.flow=Flow::Next, .caches=4, .effect=-2, .access=Access::StoreName}, {109, 205, 206,
      207});
  table.define({.flow=Flow::Next, .caches=4, .effect=1, .factor=1, .measure=Measure::Bit0,
      .access=Access::LoadShiftedName}, {91, 196, 197});
  table.define({.flow=Flow::Next, .caches=5, .effect=-1, .action=Action::ByArgument,
      .operand_slots=2}, {3, 42, 129, 130, 131, 132, 133, 134, 135, 136, 137, 138, 139, 140, 141,
      142, 143});
  table.define({.flow=Flow::Next, .caches=9, .factor=1, .measure=Measure::Bit0, .name_divisor=2},
      {79, 183, 184, 185, 186, 187, 188, 189, 190, 191, 192, 193, 194, 195});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreCell}, {110});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreLocal}, {111});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreModuleName}, {115});
  table.define({.flow=Flow::Next, .effect=-1, .access=Access::StoreName}, {114});
  table.define({.flow=Flow::Next, .effect=-1, .factor=-1, .measure=Measure::Bit0}, {43});
  table.define({.flow=Flow::Next, .effect=-1}, {2, 7, 9, 11, 13, 27, 29, 52, 59, 64, 65, 72, 73, 77,
      78, 106, 107, 108, 233});
  table.define({.flow=Flow::Next, .effect=-2, .action=Action::Slice, .operand_slots=3}, {1});
  table.define({.flow=Flow::Next, .effect=-2}, {8, 10, 28, 66, 97, 98, 113, 234, 235, 247});
  table.define({.flow=Flow::Next, .effect=-4, .action=Action::StoreSlice, .operand_slots=4}, {35});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadArgument}, {93});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadCell}, {82});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadConstant}, {81});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadLocal}, {83, 85, 87});
  table.define({.flow=Flow::Next, .effect=1, .access=Access::LoadName}, {92});
  table.define({.flow=Flow::Next, .effect=1, .factor=-1}, {44, 46, 47, 48, 49});
  table.define({.flow=Flow::Next, .effect=1, .factor=-2}, {45});
  table.define({.flow=Flow::Next, .effect=1}, {15, 16, 19, 20, 22, 23, 24, 30, 31, 32, 41, 57, 71,
      80, 84, 94});
  table.define({.flow=Flow::Next, .effect=2, .access=Access::LoadTwoLocals}, {86, 88});
  table.define({.flow=Flow::Next, .factor=1, .measure=Measure::SumOfBytes}, {117});
  table.define({.flow=Flow::Next}, {5, 6, 12, 14, 21, 25, 26, 34, 38, 40, 51, 56, 58, 60, 61, 62,
      63, 69, 89, 90, 96, 116, 119, 239, 246});
  table.define({.flow=Flow::Prefix}, {67});
  table.define({.flow=Flow::Stop}, {33, 103, 104, 245});
  return table;
}

}  // namespace

const OpcodeTable& opcodes_of(int minor) {
  static const std::array tables{
      opcodes_3_6(),
      opcodes_3_7(),
      opcodes_3_8(),
      opcodes_3_9(),
      opcodes_3_10(),
      opcodes_3_11(),
      opcodes_3_12(),
      opcodes_3_13(),
      opcodes_3_14(),
      opcodes_3_15(),
  };
  return tables.at(minor - 6);
}

}  // namespace pysample::cpython
