// A drawing of who waits for whom: a tree of boxes, with an arrow from each box to its parent.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "report/html/markup.hpp"

namespace ringway::report::svg {

struct ChainBox {
  enum class Role { culprit, suspect, victim };

  std::string title;
  std::array<std::string, 2> lines;
  Role role;
  int parent = -1;  ///< A box comes after its parent. A root has none.
};

/// Of a large tree, only the first boxes are drawn. Returns nothing if there are no boxes.
html::Markup draw_wait_chain(const std::vector<ChainBox>& boxes);

}  // namespace ringway::report::svg
