#include "mutations.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <memory>
#include <vector>

#include "import/tensorflow/tensorflow_source.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace kiln::fuzzing {
namespace {

using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Message;

const auto& pick(const auto& choices, Random& random) {
  return choices[random() % choices.size()];
}

/// Small, or near a power of two.
int64_t draw_integer(Random& random) {
  if (random() % 3 != 0) {
    return static_cast<int64_t>(random() % 12) - 3;
  }
  const int bits = pick(std::array{6, 7, 8, 12, 16, 20, 30, 31, 31, 32, 40, 62, 63, 63}, random);
  const uint64_t size = (uint64_t{1} << bits) - (random() % 2);
  return static_cast<int64_t>(random() % 3 == 0 ? -size : size);
}

float draw_float(Random& random) {
  using Range = std::numeric_limits<float>;
  const std::array sizes{0.0F,
                         0.5F,
                         1.0F,
                         1e-10F,
                         3e9F,
                         1e20F,
                         1e-40F,
                         Range::max(),
                         Range::infinity(),
                         Range::quiet_NaN()};
  return pick(sizes, random) * (random() % 3 == 0 ? -1.0F : 1.0F);
}

/// A field of one message.
struct Site {
  Message* message;
  const Field* field;
};

/// Fields that hold their default count too, unless setting them would clear another.
void list_sites(Message& message, std::vector<Site>& sites) {
  const auto& access = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const Field* field = message.GetDescriptor()->field(i);
    const bool is_set = field->is_repeated() ? access.FieldSize(message, field) > 0
                                             : access.HasField(message, field);
    const bool is_nested = field->cpp_type() == Field::CPPTYPE_MESSAGE;
    if (is_set || (!field->is_repeated() && field->containing_oneof() == nullptr && !is_nested)) {
      sites.push_back({&message, field});
    }
    if (is_set && is_nested && !field->is_repeated()) {
      list_sites(*access.MutableMessage(&message, field), sites);
    } else if (is_set && is_nested) {
      for (int k = 0; k < access.FieldSize(message, field); ++k) {
        list_sites(*access.MutableRepeatedMessage(&message, field, k), sites);
      }
    }
  }
}

std::string text_at(const Site& site, Random& random) {
  const auto& access = *site.message->GetReflection();
  if (!site.field->is_repeated()) {
    return access.GetString(*site.message, site.field);
  }
  const auto index = static_cast<int>(random() % access.FieldSize(*site.message, site.field));
  return access.GetRepeatedString(*site.message, site.field, index);
}

/// Another op, other elements, or what the same field holds elsewhere, such as another input.
std::string draw_text(const Site& site, std::vector<Site> sites, Random& random) {
  static const std::vector<std::string> kOps = tf::supported_ops();
  if (site.field->name() == "op") {
    return pick(kOps, random);
  }
  if (site.field->name() == "tensor_content") {
    return mutate_word(text_at(site, random), random);
  }
  std::erase_if(sites, [&](const Site& other) { return other.field != site.field; });
  return text_at(pick(sites, random), random);
}

/// Sets a field that holds no message, or adds an element to it.
void put_value(const Site& site, const std::vector<Site>& sites, Random& random) {
  using Access = google::protobuf::Reflection;
  const auto put = [&](auto set, auto add, auto value) {
    const auto method = site.field->is_repeated() ? add : set;
    (site.message->GetReflection()->*method)(site.message, site.field, value);
  };
  switch (site.field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      put(&Access::SetInt32, &Access::AddInt32, static_cast<int32_t>(draw_integer(random)));
      break;
    case Field::CPPTYPE_INT64:
      put(&Access::SetInt64, &Access::AddInt64, draw_integer(random));
      break;
    case Field::CPPTYPE_FLOAT:
      put(&Access::SetFloat, &Access::AddFloat, draw_float(random));
      break;
    case Field::CPPTYPE_BOOL:
      put(&Access::SetBool, &Access::AddBool, random() % 2 == 0);
      break;
    case Field::CPPTYPE_ENUM:
      put(&Access::SetEnumValue, &Access::AddEnumValue, static_cast<int>(random() % 24));
      break;
    case Field::CPPTYPE_STRING:
      put(&Access::SetString, &Access::AddString, draw_text(site, sites, random));
      break;
    default:
      break;
  }
}

/// Drops, inserts or replaces one element.
void change_list(const Site& site, const std::vector<Site>& sites, Random& random) {
  const auto& [message, field] = site;
  const auto& access = *message->GetReflection();
  const auto index = static_cast<int>(random() % access.FieldSize(*message, field));
  const bool adds = random() % 4 != 0;
  if (adds && field->cpp_type() == Field::CPPTYPE_MESSAGE) {
    access.AddMessage(message, field)->CopyFrom(access.GetRepeatedMessage(*message, field, index));
    return;
  }
  if (adds) {
    put_value(site, sites, random);
  }
  access.SwapElements(message, field, index, access.FieldSize(*message, field) - 1);
  if (!adds || random() % 3 != 0) {
    access.RemoveLast(message, field);
  }
}

void change_one_field(Message& root, Random& random) {
  std::vector<Site> sites;
  list_sites(root, sites);
  if (sites.empty()) {
    return;
  }
  const Site site = pick(sites, random);
  if (site.field->is_repeated()) {
    change_list(site, sites, random);
  } else if (site.field->cpp_type() == Field::CPPTYPE_MESSAGE) {
    site.message->GetReflection()->ClearField(site.message, site.field);
  } else {
    put_value(site, sites, random);
  }
}

}  // namespace

std::optional<std::string> mutate_message(std::string_view bytes, const std::string& type,
                                          Random& random) {
  using namespace google::protobuf;
  const Descriptor* descriptor =
      DescriptorPool::generated_pool()->FindMessageTypeByName("kiln.tf.proto." + type);
  const std::unique_ptr<Message> message(
      MessageFactory::generated_factory()->GetPrototype(descriptor)->New());
  if (!message->ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return std::nullopt;
  }
  change_one_field(*message, random);
  return message->SerializeAsString();
}

std::string mutate_word(std::string_view bytes, Random& random) {
  std::string changed(bytes);
  const size_t width = random() % 8 == 0 ? 8 : 4;
  const int64_t word =
      random() % 8 == 0 ? std::bit_cast<int32_t>(draw_float(random)) : draw_integer(random);
  if (changed.size() >= width) {
    std::memcpy(&changed[random() % (changed.size() / width) * width], &word, width);
  }
  return changed;
}

size_t mutate(uint8_t* data, size_t size, size_t max_size, unsigned seed,
              FunctionRef<std::optional<std::string>(std::string_view, Random&)> change) {
  Random random(seed);
  if (random() % 4 != 0) {
    const auto changed = change({reinterpret_cast<const char*>(data), size}, random);
    if (changed && changed->size() <= max_size) {
      std::ranges::copy(*changed, data);
      return changed->size();
    }
  }
  return LLVMFuzzerMutate(data, size, max_size);
}

}  // namespace kiln::fuzzing
