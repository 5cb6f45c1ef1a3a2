#include "graph/dim.h"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "support/error.h"
#include "support/integers.h"

namespace kiln {
namespace {

using AtomPointer = std::shared_ptr<const Atom>;
constexpr int64_t kNone = Bounds::kNone;

/// Hashes order atoms, so two that collide would be taken for one. Small and equal arguments are
/// the usual ones, and must not cancel.
uint64_t mix(uint64_t seed, uint64_t value) {
  uint64_t mixed = ((seed + 1) * 0x9E3779B97F4A7C15ULL) + value;
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9ULL;
  mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBULL;
  return mixed ^ (mixed >> 31);
}

int64_t checked_add(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) {
    fail("a size overflows 64 bits");
  }
  return a;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) {
    fail("a size overflows 64 bits");
  }
  return a;
}

bool is_infinite(int64_t bound) {
  return bound == kNone || bound <= -kNone;
}

/// Adds two bounds of the same side, where `infinity` is that side's "no bound".
int64_t add_bound(int64_t a, int64_t b, int64_t infinity) {
  int64_t sum = 0;
  return is_infinite(a) || is_infinite(b) || __builtin_add_overflow(a, b, &sum) ? infinity : sum;
}

int64_t multiply_bound(int64_t a, int64_t b) {
  int64_t product = 0;
  if (a != 0 && b != 0 &&
      (is_infinite(a) || is_infinite(b) || __builtin_mul_overflow(a, b, &product))) {
    return (a < 0) == (b < 0) ? kNone : -kNone;
  }
  return product;
}

Bounds multiply_bounds(Bounds a, Bounds b) {
  const auto [lower, upper] =
      std::minmax({multiply_bound(a.lower, b.lower), multiply_bound(a.lower, b.upper),
                   multiply_bound(a.upper, b.lower), multiply_bound(a.upper, b.upper)});
  return {lower, upper};
}

Bounds quotient_bounds(Bounds a, Bounds b) {
  if (b.lower > 0 && b.lower == b.upper) {
    return {is_infinite(a.lower) ? -kNone : floor_div(a.lower, b.lower),
            is_infinite(a.upper) ? kNone : floor_div(a.upper, b.lower)};
  }
  return a.lower >= 0 && b.lower >= 0 ? Bounds{0, a.upper} : Bounds{};
}

bool atom_before(const AtomPointer& a, const AtomPointer& b) {
  return a->hash < b->hash;
}

bool term_before(const Term& a, const Term& b) {
  return std::lexicographical_compare(a.factors.begin(), a.factors.end(), b.factors.begin(),
                                      b.factors.end(), atom_before);
}

[[noreturn]] void fail_too_complex() {
  fail(
      "a size is too long a formula of the open dimensions\n"
      "hint: fix the shapes of the inputs with --shape");
}

/// Every atom but a symbol. Formulas are followed by recursion, so the stack bounds their depth.
struct Function : Atom {
  static constexpr int kDeepest = 2000;
  int depth;
};

int depth_of(const Dim& dim) {
  int depth = 0;
  for (const Term& term : dim.terms()) {
    for (const AtomPointer& atom : term.factors) {
      if (atom->kind != Atom::Kind::Symbol) {
        depth = std::max(depth, static_cast<const Function&>(*atom).depth);
      }
    }
  }
  return depth;
}

/// The one live atom equal to `atom`.
AtomPointer intern(Function atom) {
  static std::mutex mutex;
  static std::unordered_multimap<uint64_t, std::weak_ptr<const Atom>> table;
  static size_t sweep_at = 1024;
  const std::scoped_lock lock(mutex);
  for (auto [entry, end] = table.equal_range(atom.hash); entry != end; ++entry) {
    AtomPointer known = entry->second.lock();
    if (known && known->kind == atom.kind && known->left == atom.left &&
        known->right == atom.right) {
      return known;
    }
  }
  if (table.size() >= sweep_at) {
    std::erase_if(table, [](const auto& entry) { return entry.second.expired(); });
    sweep_at = (2 * table.size()) + 1024;
  }
  auto created = std::make_shared<const Function>(std::move(atom));
  table.emplace(created->hash, created);
  return created;
}

/// The terms of `dim`, with its offset as a term of no factors.
std::vector<Term> all_terms(const Dim& dim) {
  std::vector<Term> terms(dim.terms().begin(), dim.terms().end());
  if (dim.offset() != 0) {
    terms.push_back({dim.offset(), {}});
  }
  return terms;
}

const Atom* as_atom(const Dim& dim) {
  const auto terms = dim.terms();
  const bool single = dim.offset() == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
                      terms[0].factors.size() == 1;
  return single ? terms[0].factors[0].get() : nullptr;
}

/// Whether `dim` is the function `kind` of `operand` and something else.
bool absorbs(const Dim& dim, Atom::Kind kind, const Dim& operand) {
  const Atom* atom = as_atom(dim);
  return atom != nullptr && atom->kind == kind && (atom->left == operand || atom->right == operand);
}

int64_t evaluate_with(const Dim& dim, FunctionRef<int64_t(const Atom&)> symbol_value,
                      std::unordered_map<const Atom*, int64_t>& known) {
  const auto evaluate_atom = [&](const Atom& atom) -> int64_t {
    if (atom.kind == Atom::Kind::Symbol) {
      return symbol_value(atom);
    }
    if (const auto found = known.find(&atom); found != known.end()) {
      return found->second;
    }
    const Dim left = evaluate_with(atom.left, symbol_value, known);
    const Dim right = evaluate_with(atom.right, symbol_value, known);
    switch (atom.kind) {
      case Atom::Kind::FloorDiv:
        return known[&atom] = floor_div(left, right).value();
      case Atom::Kind::Min:
        return known[&atom] = min(left, right).value();
      case Atom::Kind::Max:
        return known[&atom] = max(left, right).value();
      default:
        return known[&atom] = (left == 1 ? right : left).value();
    }
  };
  int64_t sum = dim.offset();
  for (const Term& term : dim.terms()) {
    int64_t product = term.coefficient;
    for (const AtomPointer& factor : term.factors) {
      product = checked_multiply(product, evaluate_atom(*factor));
    }
    sum = checked_add(sum, product);
  }
  return sum;
}

std::string dim_string(const Dim& dim, int depth) {
  if (depth == 0) {
    return "...";
  }
  std::string text;
  for (const Term& term : all_terms(dim)) {
    const bool bare = !term.factors.empty() && (term.coefficient == 1 || term.coefficient == -1);
    text += !text.empty() && term.coefficient > 0 ? "+" : "";
    text += bare && term.coefficient < 0 ? "-" : "";
    std::string product = bare ? "" : std::to_string(term.coefficient);
    for (const AtomPointer& atom : term.factors) {
      product += (product.empty() ? "" : "*") + atom->name;
      if (atom->kind != Atom::Kind::Symbol) {
        product += fmt::format("({},{})", dim_string(atom->left, depth - 1),
                               dim_string(atom->right, depth - 1));
      }
    }
    text += product;
  }
  return text.empty() ? "0" : text;
}

}  // namespace

struct DimFactory {
  /// The canonical form of a sum.
  static Dim sum(std::vector<Term> terms) {
    std::sort(terms.begin(), terms.end(), term_before);
    Dim result;
    std::vector<Term> merged;
    for (Term& term : terms) {
      if (term.factors.empty()) {
        result.offset_ = checked_add(result.offset_, term.coefficient);
      } else if (!merged.empty() && merged.back().factors == term.factors) {
        merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
      } else {
        merged.push_back(std::move(term));
      }
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (!merged.empty()) {
      result.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
    }
    return result;
  }

  static Dim function(Atom::Kind kind, const char* name, const Dim& left, const Dim& right,
                      Bounds bounds) {
    if (bounds.lower == bounds.upper) {
      return bounds.lower;
    }
    const bool swap = kind != Atom::Kind::FloorDiv && right.hash() < left.hash();
    const Dim& first = swap ? right : left;
    const Dim& second = swap ? left : right;
    const uint64_t hash = mix(mix(static_cast<uint64_t>(kind), first.hash()), second.hash());
    const int depth = std::max(depth_of(left), depth_of(right)) + 1;
    if (depth > Function::kDeepest) {
      fail_too_complex();
    }
    return sum({{1, {intern({{kind, first, second, name, bounds, hash}, depth})}}});
  }
};

Dim Dim::symbol(int id, std::string name, Bounds bounds) {
  const Atom atom{Atom::Kind::Symbol, 0, 0, std::move(name), bounds, static_cast<uint64_t>(id)};
  return DimFactory::sum({{1, {std::make_shared<const Atom>(atom)}}});
}

int64_t Dim::value() const {
  if (!is_constant()) {
    fail("the size {} must be known when the model is compiled", to_string());
  }
  return offset_;
}

Bounds Dim::bounds() const {
  Bounds sum{offset_, offset_};
  for (const Term& term : terms()) {
    Bounds product{term.coefficient, term.coefficient};
    for (const AtomPointer& factor : term.factors) {
      product = multiply_bounds(product, factor->bounds);
    }
    sum = {add_bound(sum.lower, product.lower, -kNone), add_bound(sum.upper, product.upper, kNone)};
  }
  return sum;
}

const Atom* Dim::as_symbol() const {
  const Atom* atom = as_atom(*this);
  return atom != nullptr && atom->kind == Atom::Kind::Symbol ? atom : nullptr;
}

std::span<const Term> Dim::terms() const {
  return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>();
}

int64_t Dim::evaluate(FunctionRef<int64_t(const Atom&)> symbol_value) const {
  if (is_constant()) {
    return offset_;
  }
  std::unordered_map<const Atom*, int64_t> known;
  return evaluate_with(*this, symbol_value, known);
}

void Dim::for_each_symbol(FunctionRef<void(const Atom&)> visit) const {
  if (is_constant()) {
    return;
  }
  std::unordered_set<const Atom*> seen;
  std::vector<const Dim*> pending{this};
  while (!pending.empty()) {
    const Dim* dim = pending.back();
    pending.pop_back();
    for (const Term& term : dim->terms()) {
      for (const AtomPointer& atom : term.factors) {
        if (!seen.insert(atom.get()).second) {
          continue;
        }
        if (atom->kind == Atom::Kind::Symbol) {
          visit(*atom);
        } else {
          pending.insert(pending.end(), {&atom->left, &atom->right});
        }
      }
    }
  }
}

uint64_t Dim::hash() const {
  uint64_t result = mix(0, offset_);
  for (const Term& term : terms()) {
    result = mix(result, term.coefficient);
    for (const AtomPointer& factor : term.factors) {
      result = mix(result, factor->hash);
    }
  }
  return result;
}

std::string Dim::to_string() const {
  return dim_string(*this, 6);
}

bool operator==(const Dim& a, const Dim& b) {
  return a.offset_ == b.offset_ &&
         (a.terms_ == b.terms_ || (a.terms_ && b.terms_ && *a.terms_ == *b.terms_));
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) {
    return checked_add(a.offset(), b.offset());
  }
  std::vector<Term> terms = all_terms(a);
  std::ranges::move(all_terms(b), std::back_inserter(terms));
  return DimFactory::sum(std::move(terms));
}

Dim operator-(const Dim& a) {
  return a * -1;
}

Dim operator-(const Dim& a, const Dim& b) {
  return a + -b;
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) {
    return checked_multiply(a.offset(), b.offset());
  }
  // Each product may double the length of a formula.
  constexpr size_t kMostFactors = 1 << 16;
  size_t factors = 0;
  std::vector<Term> terms;
  const std::vector<Term> right_terms = all_terms(b);
  for (const Term& left : all_terms(a)) {
    for (const Term& right : right_terms) {
      factors += left.factors.size() + right.factors.size();
      if (factors > kMostFactors) {
        fail_too_complex();
      }
      Term& product =
          terms.emplace_back(Term{checked_multiply(left.coefficient, right.coefficient)});
      std::ranges::merge(left.factors, right.factors, std::back_inserter(product.factors),
                         atom_before);
    }
  }
  return DimFactory::sum(std::move(terms));
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0 || a == 0) {
    return 0;
  }
  if (b.is_constant() && b.offset() < 0) {
    return floor_div(-a, -b);
  }
  if (a.is_constant() && b.is_constant()) {
    return floor_div(a.offset(), b.offset());
  }
  // Terms that the divisor divides leave the quotient: (b * whole + rest) / b = whole + rest / b.
  const std::vector<Term> divisor = all_terms(b);
  std::vector<Term> whole;
  std::vector<Term> rest;
  const bool divides_terms = divisor.size() == 1 && b.bounds().lower > 0;
  for (const Term& term : all_terms(a)) {
    if (divides_terms && term.coefficient % divisor[0].coefficient == 0 &&
        std::ranges::includes(term.factors, divisor[0].factors, atom_before)) {
      Term& quotient = whole.emplace_back(Term{term.coefficient / divisor[0].coefficient});
      std::ranges::set_difference(term.factors, divisor[0].factors,
                                  std::back_inserter(quotient.factors), atom_before);
    } else if (b.is_constant() && term.factors.empty()) {
      whole.push_back({floor_div(term.coefficient, b.offset()), {}});
      rest.push_back({term.coefficient - (whole.back().coefficient * b.offset()), {}});
    } else {
      rest.push_back(term);
    }
  }
  const Dim remainder = DimFactory::sum(std::move(rest));
  return DimFactory::sum(std::move(whole)) +
         DimFactory::function(Atom::Kind::FloorDiv, "div", remainder, b,
                              quotient_bounds(remainder.bounds(), b.bounds()));
}

Dim ceil_div(const Dim& a, const Dim& b) {
  return b.bounds().lower > 0 ? floor_div(a + b - 1, b) : -floor_div(-a, b);
}

Dim floor_mod(const Dim& a, const Dim& b) {
  return a - floor_div(a, b) * b;
}

bool provably_at_most(const Dim& a, const Dim& b) {
  const Bounds left = a.bounds();
  const Bounds right = b.bounds();
  if (a.is_constant() || b.is_constant()) {
    return left.upper <= right.lower;
  }
  return (b - a).bounds().lower >= 0 || absorbs(a, Atom::Kind::Min, b) ||
         absorbs(b, Atom::Kind::Max, a);
}

Dim min(const Dim& a, const Dim& b) {
  if (provably_at_most(a, b) || absorbs(a, Atom::Kind::Min, b)) {
    return a;
  }
  if (provably_at_most(b, a) || absorbs(b, Atom::Kind::Min, a)) {
    return b;
  }
  const Bounds x = a.bounds();
  const Bounds y = b.bounds();
  return DimFactory::function(Atom::Kind::Min, "min", a, b,
                              {std::min(x.lower, y.lower), std::min(x.upper, y.upper)});
}

Dim max(const Dim& a, const Dim& b) {
  if (provably_at_most(b, a) || absorbs(a, Atom::Kind::Max, b)) {
    return a;
  }
  if (provably_at_most(a, b) || absorbs(b, Atom::Kind::Max, a)) {
    return b;
  }
  const Bounds x = a.bounds();
  const Bounds y = b.bounds();
  return DimFactory::function(Atom::Kind::Max, "max", a, b,
                              {std::max(x.lower, y.lower), std::max(x.upper, y.upper)});
}

Dim broadcast_dim(const Dim& a, const Dim& b) {
  if (a == b || b == 1 || absorbs(a, Atom::Kind::Broadcast, b)) {
    return a;
  }
  if (a == 1 || absorbs(b, Atom::Kind::Broadcast, a)) {
    return b;
  }
  if (a.is_constant() || b.is_constant()) {
    return a.is_constant() ? a : b;
  }
  const Bounds x = a.bounds();
  const Bounds y = b.bounds();
  return DimFactory::function(Atom::Kind::Broadcast, "broadcast", a, b,
                              {std::min(x.lower, y.lower), std::max(x.upper, y.upper)});
}

Dim is_less(const Dim& a, const Dim& b) {
  if (provably_at_most(b, a)) {
    return 0;
  }
  return a.is_constant() && b.is_constant() ? Dim(1) : max(min(b - a, 1), 0);
}

}  // namespace kiln
