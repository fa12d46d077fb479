#pragma once

#include <string>
#include <string_view>

#include "policy/policy.h"

namespace stagecraft {

/// The hash domain of one of a policy's records, such as "NAUX:corevm0:r1-s3:binding:v1" for
/// `before` "corevm0" and `after` ":binding". Each owner of a format has a prefix of its own.
std::string policy_domain(const Policy& policy, std::string_view before,
                          std::string_view after = {});

/// The name as it is typed after `--policy`.
std::string policy_flag_name(const Policy& policy);

}  // namespace stagecraft
