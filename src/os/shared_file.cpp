#include "os/shared_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <random>

#include "base/errors.hpp"
#include "os/socket.hpp"

namespace ringway::os {
namespace {

constexpr int kCollapse = 25;  // MADV_COLLAPSE, which older C libraries do not name.

std::byte* align_to_huge_page(void* address) {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  return static_cast<std::byte*>(address) + (round_up(number, kHugePage) - number);
}

FileDescriptor open_local_socket() {
  return {"open a local socket",
          [] { return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); }};
}

/// In the abstract namespace, so that nothing is left behind.
int with_address(int (*call)(int, const sockaddr*, socklen_t), const FileDescriptor& socket,
                 const std::string& name) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  const std::size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length));
}

bool is_same_user(const FileDescriptor& connection) {
  ucred peer{};
  socklen_t length = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
         peer.uid == geteuid();
}

/// One byte, with a descriptor attached.
struct Envelope {
  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{nullptr, 0, &part, 1, control.data(), control.size(), 0};
};

}  // namespace

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

std::size_t physical_memory() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * page_size();
}

FileDescriptor create_shared_file() {
  return {"create shared memory", [] { return memfd_create("ringway", MFD_CLOEXEC); }};
}

Mapping::Mapping(const FileDescriptor& file, std::size_t offset, std::size_t size)
    : offset_(offset), size_(size) {
  // Unlike ftruncate this never shrinks the file, so ranks need not take turns.
  if (fallocate(file.get(), 0, static_cast<off_t>(offset + size - 1), 1) != 0) {
    throw_errno("grow shared memory");
  }
  reserved_ = mmap(nullptr, size + kHugePage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved_ == MAP_FAILED) throw_errno("reserve addresses for shared memory");
  data_ = align_to_huge_page(reserved_);
  if (mmap(data_, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(),
           static_cast<off_t>(offset)) == MAP_FAILED) {
    munmap(reserved_, size + kHugePage);
    throw_errno("map shared memory");
  }
}

Mapping::~Mapping() { munmap(reserved_, size_ + kHugePage); }

void prefer_huge_pages(std::span<std::byte> mapped) {
  const std::byte* const end = mapped.data() + mapped.size();
  for (std::byte* page = align_to_huge_page(mapped.data()); end - page >= std::ptrdiff_t{kHugePage};
       page += kHugePage) {
    // Shared memory gets huge pages only on request, and only where a small one exists.
    static_cast<void>(*static_cast<volatile std::byte*>(page));
    if (madvise(page, kHugePage, kCollapse) != 0 && errno == EINVAL) return;
  }
}

FileInbox::FileInbox() : listener_(open_local_socket()) {
  std::random_device random;
  name_ = fmt::format("ringway-{:08x}{:08x}{:08x}", random(), random(), random());
  if (with_address(bind, listener_, name_) != 0 || listen(listener_.get(), SOMAXCONN) != 0) {
    throw_errno("listen on a local socket");
  }
}

bool FileInbox::deliver(const FileDescriptor& file, const std::string& inbox_name) {
  const FileDescriptor connection = open_local_socket();
  if (with_address(connect, connection, inbox_name) != 0 || !is_same_user(connection)) return false;
  Envelope envelope;
  cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  const int number = file.get();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  return sendmsg(connection.get(), &envelope.header, MSG_NOSIGNAL) == 1;
}

FileDescriptor FileInbox::collect(Duration longest) {
  std::array events{pollfd{connection_ ? connection_.get() : listener_.get(), POLLIN, 0}};
  wait_for(events, longest);
  if (!connection_) {
    FileDescriptor accepted = accept_from(listener_);
    if (!accepted || !is_same_user(accepted)) return {};
    connection_ = std::move(accepted);
  }
  ssize_t got = 0;
  FileDescriptor file([&] {
    Envelope envelope;
    int number = -1;
    got = recvmsg(connection_.get(), &envelope.header, MSG_CMSG_CLOEXEC);
    const cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header);
    if (got == 1 && rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
      std::memcpy(&number, CMSG_DATA(rights), sizeof number);
    }
    return number;
  });
  if (got >= 0 || !would_block()) connection_ = {};
  return file;
}

}  // namespace ringway::os
