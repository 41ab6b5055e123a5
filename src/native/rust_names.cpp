#include "rust_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <utility>
#include <vector>

namespace pysample::native::rust {
namespace {

// Back-references let a short symbol stand for an endless or exponentially long name. So each
// byte written and each rule entered counts as work, and the nesting is kept off the stack's end.
constexpr std::size_t kMaxWork = std::size_t{1} << 17;
constexpr int kMaxDepth = 256;

constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::uint64_t kLastCodePoint = 0x10FFFF;

// It ends the reading of a symbol from any depth, and never leaves this file.
struct Unreadable {};

void require(bool condition) {
  if (!condition) throw Unreadable{};
}

std::optional<std::uint64_t> hex_value(std::string_view digits) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, 16);
  return error == std::errc() && end == digits.end() ? std::optional(value) : std::nullopt;
}

// No name holds a control character, so a symbol that encodes one is refused.
std::string utf8_of(std::uint64_t point) {
  const bool is_control = point < 0x20 || (point >= 0x7F && point < 0xA0);
  const bool is_surrogate = point >= 0xD800 && point < 0xE000;
  require(!is_control && !is_surrogate && point <= kLastCodePoint);
  if (point < 0x80) return {static_cast<char>(point)};
  const std::size_t size = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
  std::string bytes(size, '\0');
  for (std::size_t at = size - 1; at > 0; --at, point >>= 6)
    bytes[at] = static_cast<char>(0x80 | (point & 0x3F));
  bytes[0] = static_cast<char>((0xFF00U >> size) | point);
  return bytes;
}

// This is the decoding of RFC 3492, with its parameters. Rust has '_' where the RFC has '-'.
std::string from_punycode(std::string_view text) {
  constexpr std::string_view kDigits = "abcdefghijklmnopqrstuvwxyz0123456789";
  constexpr std::int64_t kBase = 36, kLeast = 1, kMost = 26, kSkew = 38, kFirstDamping = 700;
  std::u32string points;
  if (const std::size_t end = text.rfind('_'); end != std::string_view::npos) {
    points.assign(text.begin(), text.begin() + end);
    text.remove_prefix(end + 1);
  }
  std::uint64_t point = 0x80;
  std::int64_t bias = 72;
  for (std::size_t place = 0, damping = kFirstDamping; !text.empty(); damping = 2) {
    std::int64_t delta = 0;
    for (std::int64_t weight = 1, level = kBase;; level += kBase) {
      require(!text.empty() && weight <= INT32_MAX);
      const auto digit = static_cast<std::int64_t>(kDigits.find(text.front()));
      require(digit >= 0);
      text.remove_prefix(1);
      delta += digit * weight;
      const std::int64_t threshold = std::clamp(level - bias, kLeast, kMost);
      if (digit < threshold) break;
      weight *= kBase - threshold;
    }
    const std::size_t places = points.size() + 1;
    point += (place + delta) / places;
    place = (place + delta) % places;
    require(point <= kLastCodePoint);
    points.insert(place++, 1, static_cast<char32_t>(point));

    delta /= damping;
    delta += delta / places;
    for (bias = 0; delta > (kBase - kLeast) * kMost / 2; bias += kBase) delta /= kBase - kLeast;
    bias += (kBase - kLeast + 1) * delta / (delta + kSkew);
  }
  std::string name;
  for (const char32_t each : points) name += utf8_of(each);
  return name;
}

// Reads the v0 mangling, which begins with _R. Each private method reads the rule of the same name
// in the rustc book's "v0 Symbol Format", and writes it in Rust's syntax.
class V0Reader {
 public:
  // Back-references count from the start of `symbol`, which is what follows the _R.
  explicit V0Reader(std::string_view symbol) : symbol_(symbol) {}

  std::string name() && {
    path(Place::Expression);
    const auto has_ended = [this] { return peek() == '\0' || peek() == '.' || peek() == '$'; };
    if (!has_ended()) skip_path();  // It names the crate that instantiated the function.
    require(has_ended());
    return std::move(name_);
  }

 private:
  // Rust writes f::<T> in an expression, and Vec<T> in a type.
  enum class Place { Expression, Type };

  class Nesting {
   public:
    explicit Nesting(V0Reader& reader) : depth_(reader.depth_) {
      reader.spend(1);
      require(++depth_ <= kMaxDepth);
    }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  void spend(std::size_t work) { require((work_ += work) <= kMaxWork); }

  void write(std::string_view text) {
    spend(text.size());
    name_ += text;
  }

  [[nodiscard]] char peek() const { return at_ < symbol_.size() ? symbol_[at_] : '\0'; }

  std::string_view take(std::size_t size) {
    require(size <= symbol_.size() - at_);
    spend(size);
    return symbol_.substr(std::exchange(at_, at_ + size), size);
  }

  bool accept(char tag) { return peek() == tag && !take(1).empty(); }

  // Reads items up to the E that ends them, and returns their number.
  std::size_t list(std::string_view separator, void (V0Reader::*item)()) {
    std::size_t count = 0;
    for (; !accept('E'); ++count) {
      if (count > 0) write(separator);
      (this->*item)();
    }
    return count;
  }

  // A crate's hash fills all 64 bits and is never shown, so overflow does no harm.
  std::uint64_t base_62_number() {
    constexpr std::string_view kDigits =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (accept('_')) return 0;
    std::uint64_t value = 0;
    while (!accept('_')) {
      const std::size_t digit = kDigits.find(take(1));
      require(digit != std::string_view::npos);
      value = value * kDigits.size() + digit;
    }
    return value + 1;
  }

  std::uint64_t disambiguator() { return accept('s') ? base_62_number() + 1 : 0; }

  std::string undisambiguated_identifier() {
    const bool is_punycode = accept('u');
    std::size_t size = 0;
    // A digit after a 0 begins the next identifier.
    if (!accept('0')) {
      const auto [end, error] = std::from_chars(symbol_.begin() + at_, symbol_.end(), size);
      require(error == std::errc());
      take(end - symbol_.begin() - at_);
    }
    accept('_');
    return is_punycode ? from_punycode(take(size)) : std::string(take(size));
  }

  template <typename Rule>
  void backref(Rule rule) {
    const std::size_t tag_at = at_ - 1;
    const std::uint64_t target = base_62_number();
    require(target < tag_at);
    const std::size_t resume = std::exchange(at_, target);
    rule();
    at_ = resume;
  }

  void skip_path() {
    const std::size_t size = name_.size();
    path(Place::Type);
    name_.resize(size);
  }

  void path(Place place) {
    const Nesting nesting(*this);
    switch (const char tag = take(1).front()) {
      case 'C':
        disambiguator();
        return write(undisambiguated_identifier());
      case 'N':
        return nested_path(place);
      case 'M':
      case 'X':
        // Users know a method by its type and trait, and not by the module that holds the impl.
        disambiguator();
        skip_path();
        [[fallthrough]];
      case 'Y':
        write("<");
        type();
        if (tag != 'M') {
          write(" as ");
          path(Place::Type);
        }
        return write(">");
      case 'I':
        path(place);
        write(place == Place::Expression ? "::<" : "<");
        list(", ", &V0Reader::generic_arg);
        return write(">");
      case 'B':
        return backref([&] { path(place); });
      default:
        throw Unreadable{};
    }
  }

  void nested_path(Place place) {
    const std::string_view space = take(1);
    path(place);
    const std::uint64_t number = disambiguator();
    const std::string name = undisambiguated_identifier();
    if (space >= "a" && space <= "z") return write(name.empty() ? "" : "::" + name);
    require(space >= "A" && space <= "Z");
    const std::string_view kind = space == "C" ? "closure" : space == "S" ? "shim" : space;
    write(fmt::format("::{{{}{}{}#{}}}", kind, name.empty() ? "" : ":", name, number));
  }

  void generic_arg() {
    if (accept('L')) return write(lifetime(base_62_number()));
    if (accept('K')) return constant();
    type();
  }

  // Index 1 is the lifetime that was bound last, and 0 is one that the compiler has erased.
  [[nodiscard]] std::string lifetime(std::uint64_t index) const {
    if (index == 0) return "'_";
    require(index <= bound_lifetimes_);
    const std::uint64_t level = bound_lifetimes_ - index;
    if (level > 'z' - 'a') return fmt::format("'_{}", level);
    return {'\'', static_cast<char>('a' + level)};
  }

  template <typename Rule>
  void with_binder(Rule rule) {
    const std::uint64_t outer = bound_lifetimes_;
    if (accept('G')) {
      write("for<");
      for (std::uint64_t further = base_62_number();; --further) {
        ++bound_lifetimes_;
        write(lifetime(1));
        if (further == 0) break;
        write(", ");
      }
      write("> ");
    }
    rule();
    bound_lifetimes_ = outer;
  }

  void type() {
    // The tags run from a to z, and some are not in use.
    static constexpr std::array<std::string_view, 26> kBasicTypes{
        "i8",    "bool", "char", "f64", "str",  "f32",  "",    "u8", "isize",
        "usize", "",     "i32",  "u32", "i128", "u128", "_",   "",   "",
        "i16",   "u16",  "()",   "...", "",     "i64",  "u64", "!"};
    const Nesting nesting(*this);
    switch (const char tag = take(1).front()) {
      case 'A':
      case 'S':
        write("[");
        type();
        if (tag == 'A') {
          write("; ");
          constant();
        }
        return write("]");
      case 'T':
        write("(");
        return write(list(", ", &V0Reader::type) == 1 ? ",)" : ")");
      case 'R':
      case 'Q':
        write("&");
        if (const auto index = accept('L') ? base_62_number() : 0) write(lifetime(index) + ' ');
        if (tag == 'Q') write("mut ");
        return type();
      case 'P':
      case 'O':
        write(tag == 'P' ? "*const " : "*mut ");
        return type();
      case 'F':
        return with_binder([this] { fn_sig(); });
      case 'D':
        write("dyn ");
        with_binder([this] { list(" + ", &V0Reader::dyn_trait); });
        require(accept('L'));
        if (const auto index = base_62_number()) write(" + " + lifetime(index));
        return;
      case 'B':
        return backref([this] { type(); });
      default:
        if (tag >= 'a' && tag <= 'z') {
          require(!kBasicTypes[tag - 'a'].empty());
          return write(kBasicTypes[tag - 'a']);
        }
        --at_;
        return path(Place::Type);
    }
  }

  void fn_sig() {
    if (accept('U')) write("unsafe ");
    if (accept('K')) {
      std::string abi = accept('C') ? "C" : undisambiguated_identifier();
      std::ranges::replace(abi, '_', '-');
      write(fmt::format("extern \"{}\" ", abi));
    }
    write("fn(");
    list(", ", &V0Reader::type);
    write(")");
    if (accept('u')) return;
    write(" -> ");
    type();
  }

  void dyn_trait() {
    path(Place::Type);
    // Associated types join the trait's own arguments, as in Fn<(u8,), Output = u8>.
    while (accept('p')) {
      const bool has_arguments = name_.ends_with('>');
      if (has_arguments) name_.pop_back();
      write((has_arguments ? ", " : "<") + undisambiguated_identifier() + " = ");
      type();
      write(">");
    }
  }

  void constant() {
    constexpr std::string_view kIntegerTypes = "ahijlmnostxy";
    const Nesting nesting(*this);
    const char tag = take(1).front();
    if (tag == 'p') return write("_");
    if (tag == 'B') return backref([this] { constant(); });
    if (accept('n')) write("-");
    const std::string_view digits = take(symbol_.find_first_not_of(kHexDigits, at_) - at_);
    require(!digits.empty() && accept('_'));
    const std::optional<std::uint64_t> value = hex_value(digits);
    if (tag == 'b') return write(value == 0 ? "false" : "true");
    if (tag == 'c') {
      const bool is_plain = value && *value >= ' ' && *value <= '~';
      return write(is_plain ? fmt::format("'{}'", static_cast<char>(*value))
                            : fmt::format("'\\u{{{}}}'", digits));
    }
    require(kIntegerTypes.find(tag) != std::string_view::npos);
    write(value ? std::to_string(*value) : fmt::format("0x{}", digits));
  }

  std::string_view symbol_;
  std::size_t at_ = 0;
  std::string name_;
  std::uint64_t bound_lifetimes_ = 0;
  std::size_t work_ = 0;
  int depth_ = 0;
};

// `code` is what stands between two dollar signs.
std::string legacy_escape(std::string_view code) {
  static constexpr std::array<std::pair<std::string_view, char>, 8> kEscapes{{{"SP", '@'},
                                                                              {"BP", '*'},
                                                                              {"RF", '&'},
                                                                              {"LT", '<'},
                                                                              {"GT", '>'},
                                                                              {"LP", '('},
                                                                              {"RP", ')'},
                                                                              {"C", ','}}};
  for (const auto& [known, character] : kEscapes) {
    if (code == known) return {character};
  }
  require(code.starts_with('u'));
  return utf8_of(hex_value(code.substr(1)).value_or(0));
}

std::string legacy_part(std::string_view part) {
  // The compiler puts an underscore before a part that would begin with an escape.
  if (part.starts_with("_$")) part.remove_prefix(1);
  std::string text;
  for (std::size_t at = 0; at < part.size(); ++at) {
    if (part[at] == '$') {
      const std::size_t end = part.find('$', at + 1);
      require(end != std::string_view::npos);
      text += legacy_escape(part.substr(at + 1, end - at - 1));
      at = end;
    } else if (part.substr(at).starts_with("..")) {
      text += "::";
      ++at;
    } else {
      text += part[at];
    }
  }
  return text;
}

// The legacy mangling is that of a C++ variable in namespaces, whose own name is h and a hash.
// `symbol` is what follows the _ZN. Most such symbols are C++, so they are refused without a throw.
std::optional<std::string> from_legacy(std::string_view symbol) {
  constexpr std::size_t kHashDigits = 16;
  std::vector<std::string_view> parts;
  while (!symbol.starts_with('E')) {
    std::size_t size = 0;
    const char* end = std::from_chars(symbol.begin(), symbol.end(), size).ptr;
    symbol.remove_prefix(end - symbol.begin());
    if (size == 0 || size > symbol.size()) return std::nullopt;
    parts.push_back(symbol.substr(0, size));
    symbol.remove_prefix(size);
  }
  if (parts.size() < 2 || (symbol != "E" && !symbol.starts_with("E."))) return std::nullopt;
  const std::string_view hash = parts.back();
  if (hash.size() != 1 + kHashDigits || hash.front() != 'h' || !hex_value(hash.substr(1)))
    return std::nullopt;
  std::string name = legacy_part(parts.front());
  for (std::size_t index = 1; index + 1 < parts.size(); ++index)
    name += "::" + legacy_part(parts[index]);
  return name;
}

}  // namespace

std::optional<std::string> demangle(std::string_view symbol) {
  try {
    if (symbol.starts_with("_ZN")) return from_legacy(symbol.substr(3));
    if (!symbol.starts_with("_R")) return std::nullopt;
    std::string name = V0Reader(symbol.substr(2)).name();
    require(!name.empty());
    return name;
  } catch (const Unreadable&) {
    return std::nullopt;
  }
}

}  // namespace pysample::native::rust
