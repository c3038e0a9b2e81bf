#include "os/process.hpp"

#include <fstream>
#include <sstream>
#include <string>

namespace ringway::os {

pid_t parent_of(pid_t process) {
  std::ostringstream text;
  text << std::ifstream("/proc/" + std::to_string(process) + "/stat").rdbuf();
  const std::string stat = text.str();  // "id (name) state parent ..."
  char state = 0;
  pid_t parent = 0;
  std::istringstream(stat.substr(stat.rfind(')') + 1)) >> state >> parent;
  return parent;
}

}  // namespace ringway::os
