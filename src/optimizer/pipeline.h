// The table of passes, and their order over one function.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "optimizer/passes.h"

namespace stagecraft::optimizer {

using FunctionPass = bool (*)(Function&, const Context&);

struct NamedPass {
  std::string_view name;
  FunctionPass run = nullptr;  ///< Absent for a pass that works on the module.
  bool (*run_on_all)(Module&) = nullptr;
};

/// Refuses any other name with UnknownPass.
const NamedPass& pass_named(std::string_view name);

/// Runs the passes that are switched on, and tells the observer of each change.
class PassRunner {
 public:
  PassRunner(const Module& module, const Options& options);

  template <class Run>
  bool run(const NamedPass& pass, Run run_it) const {
    if (is_off(pass) || !run_it()) return false;
    if (observer_) observer_(pass.name, module_);
    return true;
  }

  PassRunner without_observer() const {
    PassRunner quiet = *this;
    quiet.observer_ = {};
    return quiet;
  }

 private:
  bool is_off(const NamedPass& pass) const;

  const Module& module_;
  Observer observer_;
  std::vector<bool> is_off_;
};

class Pipeline {
 public:
  Pipeline(Function& function, Context context, const PassRunner& passes, bool is_thorough)
      : function_(function),
        context_(std::move(context)),
        passes_(passes),
        is_thorough_(is_thorough) {
    context_.may_carry_words = context_.module.is_linked;
  }

  void clean();
  /// What gains from seeing a large function whole.
  void settle_ranges();
  void speed_up();
  /// Drops the empty blocks and needless parameters that other passes leave.
  void repair();
  void finish() { run({use_vectors}); }

 private:
  bool run(std::initializer_list<FunctionPass> passes);
  /// Runs passes that leave something to tidy. A thorough pipeline does that at once, and any other
  /// at the next `catch_up`.
  bool step(std::initializer_list<FunctionPass> passes);
  void catch_up();
  void tidy();
  void thread();
  void collect_garbage();
  bool close_loops();
  void reduce_loops();
  void reduce_nests_alone();

  Function& function_;
  Context context_;
  const PassRunner& passes_;
  bool is_thorough_;
  bool has_garbage_ = true;
  bool is_untidy_ = false;
};

}  // namespace stagecraft::optimizer
