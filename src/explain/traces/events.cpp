#include "explain/traces/events.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/errors.hpp"

namespace ringway::explain::traces {
namespace {

using Json = nlohmann::json;

template <class Value, std::size_t kCount>
using Fields = std::array<std::pair<std::string_view, Value*>, kCount>;

/// Sets the field with that key, and ignores an unknown key.
template <class Value, std::size_t kCount>
void assign_field(const Fields<Value, kCount>& fields, std::string_view key, const Value& value) {
  const auto field = std::ranges::find(fields, key, [](const auto& each) { return each.first; });
  if (field != fields.end()) *field->second = value;
}

class EventReader final : public Json::json_sax_t {
 public:
  EventReader(std::string_view text, const EventHandler& handle) : text_(text), handle_(handle) {}

  bool null() override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool number_integer(number_integer_t value) override {
    return number(static_cast<double>(value));
  }
  bool number_unsigned(number_unsigned_t value) override {
    return number(static_cast<double>(value));
  }
  bool number_float(number_float_t value, const string_t& /*text*/) override {
    return number(value);
  }

  bool boolean(bool value) override {
    if (scope() == Scope::args && key_ == "failed") event_.failed = value;
    return true;
  }

  bool string(string_t& value) override {
    TraceMetadata& metadata = event_.metadata;
    if (scope() == Scope::event) {
      assign_field<std::string, 2>({{{"name", &event_.name}, {"cat", &event_.cat}}}, key_, value);
    } else if (scope() == Scope::args || scope() == Scope::metadata) {
      assign_field<std::string, 5>({{{"algorithm", &event_.algorithm},
                                     {"name", &event_.process_name},
                                     {"format", &metadata.format},
                                     {"communicator", &metadata.communicator},
                                     {"host", &metadata.host}}},
                                   key_, value);
    }
    return true;
  }

  bool key(string_t& name) override {
    key_ = name;
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    Scope inner = Scope::ignored;
    if (scope() == Scope::outside) inner = Scope::file;
    if (scope() == Scope::file && key_ == "metadata") inner = Scope::metadata;
    if (scope() == Scope::events) inner = Scope::event;
    if (scope() == Scope::event && key_ == "args") inner = Scope::args;
    if (scope() == Scope::args && key_ == "peers") inner = Scope::peers;
    if (scope() == Scope::peers) inner = Scope::peer;
    if (inner == Scope::peer) event_.peers.emplace_back(key_, 0);
    return enter(inner);
  }

  bool start_array(std::size_t /*size*/) override {
    Scope inner = Scope::ignored;
    // `jq -s .` wraps whole files in an array.
    if (scope() == Scope::outside) inner = Scope::outside;
    if (scope() == Scope::file && key_ == "traceEvents") inner = Scope::events;
    if (scope() == Scope::args || scope() == Scope::list) inner = Scope::list;
    return enter(inner);
  }

  bool end_object() override {
    if (scope() == Scope::metadata) event_.cat = kMetadataCategory;
    if (scope() == Scope::metadata || scope() == Scope::event) handle_(std::exchange(event_, {}));
    return end_array();
  }

  bool end_array() override {
    scopes_.pop_back();
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    if (position >= text_.size()) return false;
    throw_invalid("line {} of the trace is not valid JSON",
                  1 + std::ranges::count(text_.substr(0, position), '\n'));
  }

 private:
  /// The scope is the object or array that the parser is in.
  enum class Scope { outside, file, metadata, events, event, args, list, peers, peer, ignored };
  /// A real trace is only a few levels deep.
  static constexpr std::size_t kMaxDepth = 64;

  [[nodiscard]] Scope scope() const { return scopes_.back(); }

  bool enter(Scope inner) {
    if (scopes_.size() > kMaxDepth)
      throw_invalid("the trace's JSON is nested more than {} levels deep", kMaxDepth);
    scopes_.push_back(inner);
    return true;
  }

  bool number(double value) {
    TraceMetadata& metadata = event_.metadata;
    if (scope() == Scope::event) {
      assign_field<double, 4>(
          {{{"pid", &event_.pid}, {"tid", &event_.tid}, {"ts", &event_.ts}, {"dur", &event_.dur}}},
          key_, value);
    } else if (scope() == Scope::args || scope() == Scope::metadata) {
      assign_field<double, 8>({{{"bytes", &event_.bytes},
                                {"wait_us", &event_.wait_us},
                                {"sequence", &event_.sequence},
                                {"version", &metadata.version},
                                {"rank", &metadata.rank},
                                {"ranks", &metadata.ranks},
                                {"process", &metadata.process},
                                {"origin", &metadata.origin}}},
                              key_, value);
    } else if (scope() == Scope::peer && key_ == "wait_us") {
      event_.peers.back().second = value;
    } else if (scope() == Scope::list) {
      if (key_ == "from") event_.from.push_back(value);
      if (key_ == "to") event_.to.push_back(value);
      if (key_ == "waits") event_.waits.push_back(value);
    }
    return true;
  }

  std::string_view text_;
  const EventHandler& handle_;
  std::vector<Scope> scopes_{Scope::outside};
  std::string key_;
  TraceEvent event_;
};

}  // namespace

bool read_trace_events(std::string_view text, const EventHandler& handle) {
  EventReader reader(text, handle);
  return Json::sax_parse(text, &reader);
}

}  // namespace ringway::explain::traces
