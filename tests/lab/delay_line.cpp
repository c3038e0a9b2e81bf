// Delays packets in user space, for kernels that have no netem.
//
// Usage: delay_line DEVICE=SECONDS...
//
// The program makes each TUN device, prints an empty line, and runs until its standard input ends.
// A packet that is routed into a device comes out of the same device after the delay. The devices
// take TCP's large packets whole, so that two cores can delay several Gbit/s.
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <list>
#include <span>
#include <string>
#include <system_error>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// This is the largest IP packet, and room for the header that describes its segments.
constexpr std::size_t kMaxPacketBytes = 65536 + 64;

class DelayLine {
 public:
  explicit DelayLine(const std::string& argument)
      : device_(open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC)),
        delay_(std::chrono::round<Clock::duration>(
            std::chrono::duration<double>(std::stod(argument.substr(argument.find('=') + 1))))) {
    ifreq request{};
    argument.copy(request.ifr_name, std::min<std::size_t>(argument.find('='), IFNAMSIZ - 1));
    request.ifr_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR;
    if (device_ < 0 || ioctl(device_, TUNSETIFF, &request) != 0 ||
        ioctl(device_, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot make a TUN device");
    }
  }

  [[nodiscard]] int device() const { return device_; }

  void take_packets() {
    for (;;) {
      if (spare_.empty()) spare_.emplace_back();
      Packet& packet = spare_.front();
      packet.size = read(device_, packet.room.data(), packet.room.size());
      if (packet.size <= 0) return;
      packet.due = Clock::now() + delay_;
      held_.splice(held_.end(), spare_, spare_.begin());
    }
  }

  /// Passes on the packets that are due, and returns when the next one is.
  Clock::time_point release_packets() {
    for (; !held_.empty(); spare_.splice(spare_.begin(), held_, held_.begin())) {
      const auto& [due, size, room] = held_.front();
      if (due > Clock::now()) return due;
      // A packet that the kernel refuses is lost, as on a real link.
      [[maybe_unused]] const ssize_t written = write(device_, room.data(), size);
    }
    return Clock::time_point::max();
  }

 private:
  struct Packet {
    Clock::time_point due;
    ssize_t size = 0;
    std::vector<char> room = std::vector<char>(kMaxPacketBytes);
  };

  int device_;
  Clock::duration delay_;
  std::list<Packet> held_;
  std::list<Packet> spare_;  // Packets are reused, because page faults would slow the line down.
};

}  // namespace

int main(int argc, char** argv) try {
  std::vector<DelayLine> lines;
  std::vector<pollfd> events;
  for (const char* const argument : std::span(argv, argc).subspan(1)) {
    events.push_back({lines.emplace_back(argument).device(), POLLIN, 0});
  }
  events.push_back({STDIN_FILENO, POLLIN, 0});
  std::cout << '\n' << std::flush;
  while (events.back().revents == 0) {
    Clock::time_point next = Clock::now() + 500ms;
    for (std::size_t index = 0; index < lines.size(); ++index) {
      if (events[index].revents != 0) lines[index].take_packets();
      next = std::min(next, lines[index].release_packets());
    }
    const timespec wait{0, std::max<Clock::duration>(next - Clock::now(), 0ns) / 1ns};
    ppoll(events.data(), events.size(), &wait, nullptr);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
