#include "driver/failure.h"

#include <algorithm>
#include <new>

#include "artifacts/json.h"

namespace stagecraft {

std::vector<Diagnostic> attempt(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const Refusal& refusal) {
    return refusal.diagnostics();
  } catch (const std::bad_alloc&) {
    return {{.code = "OutOfMemory", .message = "there is not enough memory for this input"}};
  } catch (const std::exception& error) {
    return {{.code = "InternalError",
             .message = error.what(),
             .remedy = "this is a fault in Stagecraft; please report it with the input"}};
  }
}

std::string render_all(const std::vector<Diagnostic>& diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) {
    text += render(diagnostic);
    if (!text.ends_with('\n')) text += '\n';
  }
  return text;
}

std::string place_text(const Place& place) {
  if (place.line == 0) return place.description;
  return place.file + ":" + std::to_string(place.line) + ":" + std::to_string(place.column) +
         (place.description.empty() ? "" : " (" + place.description + ")");
}

std::string printable(const std::string& name) {
  const bool plain = std::ranges::none_of(name, [](unsigned char byte) { return byte < ' '; });
  return plain ? name : Json(name).text();
}

}  // namespace stagecraft
