// Interprets the instructions of pickle protocols 2 to 5 that build plain data.
#include <cstring>

#include "base/errors.hpp"
#include "explain/hangs/document.hpp"

namespace ringway::explain::hangs {
namespace {

/// The names are those of Python's `pickletools`.
enum class Opcode : std::uint8_t {
  proto = 0x80,
  frame = 0x95,
  stop = '.',
  mark = '(',
  none = 'N',
  newtrue = 0x88,
  newfalse = 0x89,
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  long1 = 0x8a,
  binfloat = 'G',
  binunicode = 'X',
  short_binunicode = 0x8c,
  empty_dict = '}',
  empty_list = ']',
  empty_tuple = ')',
  tuple = 't',
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  append = 'a',
  appends = 'e',
  setitem = 's',
  setitems = 'u',
  binput = 'q',
  long_binput = 'r',
  memoize = 0x94,
  binget = 'h',
  long_binget = 'j',
  global = 'c',
  stack_global = 0x93,
};

class Unpickler {
 public:
  Unpickler(Document& document, std::string_view bytes) : document_(document), bytes_(bytes) {}

  std::optional<Value> run() {
    try {
      for (Opcode opcode = read_opcode(); opcode != Opcode::stop; opcode = read_opcode())
        execute(opcode);
    } catch (const CutOff&) {
      return std::nullopt;
    }
    return stack_[below(1)];
  }

 private:
  struct CutOff : std::exception {};

  [[noreturn]] void refuse() const { throw_invalid("the pickle is damaged at byte {}", at_); }

  std::string_view take(std::size_t count) {
    if (count > bytes_.size() - at_) throw CutOff();
    at_ += count;
    return {bytes_.data() + at_ - count, count};
  }

  template <class Number>
  Number read() {
    Number number{};
    std::memcpy(&number, take(sizeof number).begin(), sizeof number);
    return number;
  }

  Opcode read_opcode() { return static_cast<Opcode>(read<std::uint8_t>()); }

  /// A number of more than 64 bits has no use in a dump, and becomes empty.
  Value read_long() {
    const std::string_view digits = take(read<std::uint8_t>());
    if (digits.size() > sizeof(std::int64_t)) return {};
    std::int64_t number = !digits.empty() && static_cast<std::int8_t>(digits.back()) < 0 ? -1 : 0;
    std::memcpy(&number, digits.begin(), digits.size());
    return number;
  }

  void push(Value value) {
    document_.count_value();
    stack_.push_back(value);
  }

  /// Returns the place in the stack at which its last `count` values begin.
  [[nodiscard]] std::size_t below(std::size_t count) const {
    if (count > stack_.size()) refuse();
    return stack_.size() - count;
  }

  std::size_t pop_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) refuse();
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return mark;
  }

  void move_values(std::size_t first, Container& into) {
    into.items.insert(into.items.end(), stack_.begin() + static_cast<long>(first), stack_.end());
    stack_.resize(first);
  }

  /// Moves the values from `first` on into the container that lies under them.
  void extend(std::size_t first, bool is_dictionary) {
    Container* const* const container =
        first == 0 ? nullptr : std::get_if<Container*>(&stack_[first - 1]);
    if (container == nullptr || (*container)->is_dictionary != is_dictionary) refuse();
    move_values(first, **container);
  }

  void make_tuple(std::size_t first) {
    Container* const tuple = document_.new_container(false);
    move_values(first, *tuple);
    push(tuple);
  }

  /// Picklers number the memo from 0 or 1 without gaps, so it grows no faster than the file.
  void remember(std::size_t index) {
    document_.count_value();
    if (index > memo_.size() + 1) refuse();
    if (index >= memo_.size()) memo_.resize(index + 1);
    memo_[index] = stack_[below(1)];
  }

  void recall(std::size_t index) {
    if (index >= memo_.size()) refuse();
    push(memo_[index]);
  }

  void execute(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case proto:
        take(1);
        return;
      case frame:
        take(sizeof(std::uint64_t));
        return;
      case mark:
        document_.count_value();
        return marks_.push_back(stack_.size());
      case binfloat:
        take(sizeof(double));
        [[fallthrough]];
      case none:
        return push({});
      case newtrue:
        return push(std::int64_t{1});
      case newfalse:
        return push(std::int64_t{0});
      case binint:
        return push(std::int64_t{read<std::int32_t>()});
      case binint1:
        return push(std::int64_t{read<std::uint8_t>()});
      case binint2:
        return push(std::int64_t{read<std::uint16_t>()});
      case long1:
        return push(read_long());
      case binunicode:
        return push(take(read<std::uint32_t>()));
      case short_binunicode:
        return push(take(read<std::uint8_t>()));
      case empty_dict:
        return push(document_.new_container(true));
      case empty_list:
      case empty_tuple:
        return push(document_.new_container(false));
      case tuple:
        return make_tuple(pop_mark());
      case tuple1:
        return make_tuple(below(1));
      case tuple2:
        return make_tuple(below(2));
      case tuple3:
        return make_tuple(below(3));
      case append:
        return extend(below(1), false);
      case appends:
        return extend(pop_mark(), false);
      case setitem:
        return extend(below(2), true);
      case setitems:
        return extend(pop_mark(), true);
      case binput:
        return remember(read<std::uint8_t>());
      case long_binput:
        return remember(read<std::uint32_t>());
      case memoize:
        return remember(memo_.size());
      case binget:
        return recall(read<std::uint8_t>());
      case long_binget:
        return recall(read<std::uint32_t>());
      case global:
      case stack_global:
        throw_invalid(
            "the pickle names a Python class or function, so it is not a flight-recorder dump; "
            "nothing in it was run");
      default:
        refuse();
    }
  }

  Document& document_;
  std::string_view bytes_;
  std::size_t at_ = 0;
  std::vector<Value> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Value> memo_;
};

}  // namespace

std::optional<Value> Document::parse_pickle(std::string_view bytes) {
  begin(bytes.size());
  return Unpickler(*this, bytes).run();
}

}  // namespace ringway::explain::hangs
