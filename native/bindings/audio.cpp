#include <optional>

#include "bindings.h"
#include "audio/polyphase.h"

namespace feedline {
namespace {

using Rows = Array<const float, nb::ndim<2>>;

void resample_rows(const Rows& signals, const Rows& bank, size_t down, const Array<float, nb::ndim<2>>& target) {
  const size_t up = bank.shape(0), taps = bank.shape(1), samples = signals.shape(1), count = target.shape(1);
  require(up > 0 && taps % kPolyphaseLanes == 0, "the filter bank has a wrong shape");
  require(signals.shape(0) == target.shape(0), "arrays of unequal length");
  require(down < 1ull << 28 && count < 1ull << 36, "the signal is too long");
  require(count == 0 || (count - 1) * down / up + taps <= samples, "the signal is too short");
  std::optional<nb::gil_scoped_release> released;
  if (target.size() > 4096) released.emplace();
  for (size_t row = 0; row < target.shape(0); ++row) {
    polyphase(signals.data() + row * samples, bank.data(), up, down, taps, target.data() + row * count, count);
  }
}

}  // namespace

void bind_audio(nb::module_& module) { module.def("polyphase", resample_rows); }

}  // namespace feedline
