#include "explain/traces/events.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "base/errors.hpp"

namespace ringway::explain {
namespace {

using Json = nlohmann::json;

template <class Value, std::size_t kCount>
using Fields = std::array<std::pair<std::string_view, Value*>, kCount>;

template <class Value, std::size_t kCount>
void assign(const Fields<Value, kCount>& fields, std::string_view key, const Value& value) {
  const auto field = std::ranges::find(fields, key, [](const auto& each) { return each.first; });
  if (field != fields.end()) *field->second = value;
}

class EventReader final : public Json::json_sax_t {
 public:
  EventReader(std::string_view text, const std::function<void(const TraceEvent&)>& take)
      : text_(text), take_(take) {}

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
    if (place() == Place::args && key_ == "failed") event_.failed = value;
    return true;
  }

  bool string(string_t& value) override {
    TraceOwner& owner = event_.owner;
    if (place() == Place::event) {
      assign<std::string, 2>({{{"name", &event_.name}, {"cat", &event_.cat}}}, key_, value);
    } else if (place() == Place::args || place() == Place::metadata) {
      assign<std::string, 5>({{{"algorithm", &event_.algorithm},
                               {"name", &event_.title},
                               {"format", &owner.format},
                               {"communicator", &owner.communicator},
                               {"host", &owner.host}}},
                             key_, value);
    }
    return true;
  }

  bool key(string_t& name) override {
    key_ = name;
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    Place inner = Place::elsewhere;
    if (place() == Place::outside) inner = Place::file;
    if (place() == Place::file && key_ == "metadata") inner = Place::metadata;
    if (place() == Place::events) inner = Place::event;
    if (place() == Place::event && key_ == "args") inner = Place::args;
    if (place() == Place::args && key_ == "peers") inner = Place::peers;
    if (place() == Place::peers) inner = Place::peer;
    if (inner == Place::peer) event_.peers.emplace_back(key_, 0);
    return enter(inner);
  }

  bool start_array(std::size_t /*size*/) override {
    Place inner = Place::elsewhere;
    if (place() == Place::outside) inner = Place::outside;  // Of whole files, as `jq -s .` makes.
    if (place() == Place::file && key_ == "traceEvents") inner = Place::events;
    if (place() == Place::args || place() == Place::list) inner = Place::list;
    return enter(inner);
  }

  bool end_object() override {
    if (place() == Place::metadata) event_.cat = "metadata";
    if (place() == Place::metadata || place() == Place::event) take_(std::exchange(event_, {}));
    return end_array();
  }

  bool end_array() override {
    places_.pop_back();
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    if (position >= text_.size()) return false;
    throw_invalid("line {}: the trace is not valid JSON here",
                  1 + std::ranges::count(text_.substr(0, position), '\n'));
  }

 private:
  enum class Place { outside, file, metadata, events, event, args, list, peers, peer, elsewhere };
  static constexpr std::size_t kMaxDepth = 64;

  [[nodiscard]] Place place() const { return places_.back(); }

  bool enter(Place inner) {
    if (places_.size() > kMaxDepth) throw_invalid("it is nested over {} deep", kMaxDepth);
    places_.push_back(inner);
    return true;
  }

  bool number(double value) {
    TraceOwner& owner = event_.owner;
    if (place() == Place::event) {
      assign<double, 4>(
          {{{"pid", &event_.pid}, {"tid", &event_.tid}, {"ts", &event_.ts}, {"dur", &event_.dur}}},
          key_, value);
    } else if (place() == Place::args || place() == Place::metadata) {
      assign<double, 8>({{{"bytes", &event_.bytes},
                          {"wait_us", &event_.wait_us},
                          {"sequence", &event_.sequence},
                          {"version", &owner.version},
                          {"rank", &owner.rank},
                          {"ranks", &owner.ranks},
                          {"process", &owner.process},
                          {"origin", &owner.origin}}},
                        key_, value);
    } else if (place() == Place::peer && key_ == "wait_us") {
      event_.peers.back().second = value;
    } else if (place() == Place::list) {
      if (key_ == "from") event_.from.push_back(value);
      if (key_ == "to") event_.to.push_back(value);
      if (key_ == "waits") event_.waits.push_back(value);
    }
    return true;
  }

  std::string_view text_;
  const std::function<void(const TraceEvent&)>& take_;
  std::vector<Place> places_{Place::outside};
  std::string key_;
  TraceEvent event_;
};

}  // namespace

bool read_trace_events(std::string_view text, const std::function<void(const TraceEvent&)>& take) {
  EventReader reader(text, take);
  return Json::sax_parse(text, &reader);
}

}  // namespace ringway::explain
