// What service threads say to each other.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <ringway/error.hpp>

#include "call/signature.hpp"

namespace ringway::control {

/// How far a device is with its work for a call.
enum class Stage : std::uint8_t {
  done,    ///< Or there is none.
  queued,  ///< Behind earlier work.
  running,
};

/// What a rank says about its call with one number.
struct Answer {
  std::uint32_t sequence = 0;
  bool entered = false;
  std::optional<call::Signature> signature{};  ///< Missing if the call is long past.
  /// If it is itself waiting, in whichever call: the rank at the end of the line, as far as it
  /// knows.
  int held_up_by = -1;
  Stage stage = Stage::done;
};

/// The first message on a connection.
struct Greeting {
  static constexpr int kForMessages = -1;

  int from = 0;
  int lane = kForMessages;

  [[nodiscard]] std::string serialize() const;
  /// Throws as `ControlMessage::parse` does.
  static Greeting parse(std::string_view text, int ranks);
};

/// Any of the parts may be there.
struct ControlMessage {
  std::optional<Error> failure{};
  std::optional<std::uint32_t> question{};  ///< "What is your call with this number?"
  std::optional<Answer> answer{};
  std::size_t lanes = 0;  ///< For the receiver to dial.
  int missed = -1;        ///< A rank that seems to be gone.
  std::string note{};     ///< The sender's part in a shrink.

  [[nodiscard]] std::string serialize() const;
  /// Throws a `std::exception`, and no `Error`, unless it is a message for a job of `ranks`.
  static ControlMessage parse(std::string_view text, int ranks);
};

}  // namespace ringway::control
