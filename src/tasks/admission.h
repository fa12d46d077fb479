// The checks that a run passes before a machine changes it, and after its last event is undone.
#pragma once

#include "tasks/run.h"
#include "tasks/stepper.h"

namespace stagecraft::tasks {

/// For a fresh start: the status is Clean, and so is every slot.
Trap admit_clean(const Scope& scope, const Run& run);
/// For a run that a machine left behind with this status: it belongs to this scope, has no dirty
/// slot, and stops where it is for the reason that it gives. Its history is for `unstep` to judge.
Trap admit_recorded(const Scope& scope, const Run& run, Status status, Stepper& stepper);
/// Whether all but the witness's header is as at the start of a run.
Trap check_restored(const Scope& scope, const Run& run);

/// How many entries the witness has room for.
Word capacity_of(const Scope& scope, const Run& run);

}  // namespace stagecraft::tasks
