// Specializes the interpreter in argv[1] to the guest program "++".
#include <stagecraft/stagecraft.h>

#include <iostream>

namespace {

int fail(const stagecraft::Error& error) {
  std::cerr << error.text;
  return 1;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): each result is tested before it is used.
int main(int argc, char** argv) {
  const auto source = stagecraft::load(argc > 1 ? argv[1] : "");
  if (!source) return fail(source.error());
  const auto residual = stagecraft::specialize(*source, {.statics = {{"program", "++"}}});
  if (!residual) return fail(residual.error());
  const auto module = stagecraft::emit(*residual);
  if (!module) return fail(module.error());
  const auto bundle = stagecraft::bundle(*residual);
  if (!bundle) return fail(bundle.error());

  std::cout << module->size() << " bytes, audit "
            << (stagecraft::audit(*bundle).passed() ? "passed" : "failed") << '\n';
}
