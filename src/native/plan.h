// What all parts of one C file are written from. Its functions call the instance `in`, the arrays
// that the caller has lent `loans`, and the start of their own memory `m`.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "flow/ir.h"
#include "native/loans.h"
#include "native/surface.h"
#include "wasm/debug.h"

namespace stagecraft::native {

enum class Memory : std::uint8_t {
  Constant,  ///< A table that all instances share.
  Fixed,     ///< An array in the instance.
  Growing,   ///< From `realloc`.
};

struct Plan {
  Plan(const Program& program, const flow::Module& graph, const std::string& prefix, bool debug);

  /// The struct that a function with these results returns. Its `error` is 0 or a status.
  const std::string& outcome_type(const std::vector<TypeId>& results);
  /// As an `unsigned char *`.
  std::string memory_start() const;
  /// The arguments that every function takes first.
  std::string context() const { return most_loans == 0 ? "in" : "in, loans"; }

  const flow::Module& module;
  Surface surface;
  wasm::SourcePlaces places;
  bool is_debug;
  std::vector<FunctionId> functions;
  IdVector<FunctionId, std::string> names;
  Memory memory = Memory::Constant;
  bool has_floats = false;
  std::size_t most_loans = 0;  ///< Of the arrays in one entry's arguments, without inner ones.
  bool takes_nested = false;
  bool has_scraps = false;  ///< An array whose elements hold arrays goes in or out.
  /// For each entry, which of its function's parameters are addresses.
  std::vector<std::vector<std::size_t>> addresses;
  Lenders lenders;
  std::string outcome_declarations;

 private:
  std::map<std::string, std::string> outcome_types_;
};

/// The error's code, plus 256 times its `error_id`.
std::uint32_t status_of(ErrorTag error);

/// The type of a variable. A narrow integer is kept extended to 32 bits, as in a module.
std::string_view variable_type(TypeId type);

std::string write_header(Plan& plan);
/// `init`, `new` and the other functions on an instance, and the constants.
std::string write_instance(Plan& plan);
/// The functions that the header declares for the entries.
std::string write_entries(Plan& plan);
std::string function_head(Plan& plan, FunctionId id);
std::string write_function(Plan& plan, FunctionId id);

}  // namespace stagecraft::native
