// B0, the binding-time analysis whose certificate is a link of the frozen hash chain.
#pragma once

#include <cstdint>
#include <vector>

#include "core/program.h"
#include "policy/request.h"

namespace stagecraft::b0 {

enum class Time : std::uint8_t { Static, Dynamic };

enum class NodeKind : std::uint8_t { Term, RValue, Operand };

/// How a node hangs from its parent. The numbers are hashed.
enum class Edge : std::uint8_t {
  LetValue,
  LetNext,
  IfCondition,
  IfThen,
  IfElse,
  CaseScrutinee,
  CaseArm,
  ReturnOperand,
  UseOperand,
  TupleField,
  ProjectTuple,
  ConstructField,
  PrimitiveArgument,
  CallArgument,
  TailCallArgument,
};

/// A path's length and its last step. In pre-order that is enough to recover the whole path.
struct Position {
  std::uint32_t depth = 0;
  Edge edge = Edge::LetValue;
  std::uint32_t index = 0;
};

struct Verdict {
  Time time = Time::Static;
  bool denied = false;  ///< Not eligible for static evaluation.

  bool operator==(const Verdict&) const = default;
};

struct Judgment {
  Position position{};
  NodeKind kind = NodeKind::Term;
  Verdict verdict{};
};

struct Summary {
  bool reachable = false;
  std::vector<Time> parameters{};
  Time control = Time::Static;
  Verdict result{};

  bool operator==(const Summary&) const = default;
};

struct Analysis {
  IdVector<FunctionId, std::vector<Judgment>> judgments{};  ///< Of the last round, in pre-order.
  IdVector<FunctionId, Summary> summaries{};
  B0Budget usage{};
};

/// For a verified P1V0 program. Refuses if the budget is exceeded.
Analysis analyze(const Program& program, const std::vector<Time>& manifest, const B0Budget& budget);

}  // namespace stagecraft::b0
