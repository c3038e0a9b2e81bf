// Builds a `Document` from JSON. The dumps of a large job are gigabytes of text, so this uses
// RapidJSON, which is several times as fast as the library that writes the reports.
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include "base/errors.hpp"
#include "explain/hangs/document.hpp"

namespace ringway::explain::hangs {
namespace {

constexpr std::size_t kMaxDepth = 64;

// RapidJSON prescribes the names of these functions.
// NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)
class ValueStack : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, ValueStack> {
 public:
  ValueStack(Document& document, std::vector<Value>& values)
      : document_(document), values_(values) {}

  bool Default() { return push({}); }
  bool Bool(bool value) { return Int64(value ? 1 : 0); }
  bool Int(int value) { return Int64(value); }
  bool Uint(unsigned value) { return Int64(value); }
  bool Uint64(std::uint64_t value) { return Int64(static_cast<std::int64_t>(value)); }
  bool Int64(std::int64_t value) { return push(value); }
  bool String(const char* text, rapidjson::SizeType size, bool /*must_copy*/) {
    return push(std::string_view(text, size));
  }
  bool StartObject() { return StartArray(); }
  bool StartArray() {
    if (++depth_ > kMaxDepth)
      throw_invalid("the JSON is nested more than {} levels deep", kMaxDepth);
    return true;
  }
  bool EndObject(rapidjson::SizeType members) { return close(2 * std::size_t{members}, true); }
  bool EndArray(rapidjson::SizeType items) { return close(items, false); }

 private:
  bool push(Value value) {
    document_.count_value();
    values_.push_back(value);
    return true;
  }

  bool close(std::size_t items, bool is_dictionary) {
    --depth_;
    Container* const container = document_.new_container(is_dictionary);
    container->items.assign(values_.end() - static_cast<long>(items), values_.end());
    values_.resize(values_.size() - items);
    return push(container);
  }

  Document& document_;
  std::vector<Value>& values_;
  std::size_t depth_ = 0;
};
// NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

}  // namespace

std::optional<std::vector<Value>> Document::parse_json(std::string_view text) {
  begin(text.size());
  json_ = text;
  std::vector<Value> values;
  ValueStack stack(*this, values);
  rapidjson::InsituStringStream stream(json_.data());
  rapidjson::Reader reader;
  constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseStopWhenDoneFlag;
  for (; stream.Peek() != '\0'; rapidjson::SkipWhitespace(stream)) {
    const rapidjson::ParseResult result = reader.Parse<kFlags>(stream, stack);
    if (!result.IsError()) continue;
    // If no bracket follows, the parser has stumbled over the end of the text.
    if (text.find_first_of("]}", result.Offset()) == std::string_view::npos) return std::nullopt;
    throw_invalid("the JSON is damaged at byte {}: {}", result.Offset(),
                  rapidjson::GetParseError_En(result.Code()));
  }
  return values;
}

}  // namespace ringway::explain::hangs
