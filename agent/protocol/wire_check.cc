#include "agent/protocol/wire_check.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace rr {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormat;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

CodedInputStream StreamOf(std::string_view wire) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(wire.data()),
                          static_cast<int>(wire.size()));
}

api::Error Malformed(const Descriptor& type) {
  return InvalidArgument("the request is not valid Protobuf: a {} in it is damaged", type.name());
}

// A message type's fields by number. Asking its descriptor would take longer than parsing.
struct Layout {
  struct Field {
    const FieldDescriptor* descriptor = nullptr;
    WireFormatLite::WireType wire_type{};
    bool is_text = false;
    const Layout* message = nullptr;
  };
  const Descriptor* type = nullptr;
  std::vector<Field> fields;
};

const Layout& LayoutOf(const Descriptor& type, std::map<const Descriptor*, Layout>& known) {
  Layout& layout = known[&type];
  if (std::exchange(layout.type, &type) != nullptr) return layout;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& field = *type.field(i);
    layout.fields.resize(std::max<size_t>(layout.fields.size(), field.number() + 1));
    layout.fields[field.number()] = {
        &field, WireFormat::WireTypeForFieldType(field.type()),
        field.type() == FieldDescriptor::TYPE_STRING,
        field.message_type() == nullptr ? nullptr : &LayoutOf(*field.message_type(), known)};
  }
  return layout;
}

class WireChecker {
 public:
  explicit WireChecker(std::string_view wire) : wire_(wire), input_(StreamOf(wire)) {}

  // Checks from where the input stands up to the offset `end`.
  MaybeError CheckMessage(const Layout& layout, int end, size_t depth) {
    while (input_.CurrentPosition() < end) {
      RR_RETURN_IF_REFUSED(CheckShape(++fields_, depth));
      const uint32_t tag = input_.ReadTagNoLastTag();
      const size_t number = WireFormatLite::GetTagFieldNumber(tag);
      if (number >= layout.fields.size() || layout.fields[number].descriptor == nullptr) {
        return InvalidArgument("{} has no field {}", layout.type->name(), number);
      }
      const Layout::Field& field = layout.fields[number];
      if (WireFormatLite::GetTagWireType(tag) != field.wire_type) return Malformed(*layout.type);
      if (field.wire_type != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
        if (!WireFormatLite::SkipField(&input_, tag)) return Malformed(*layout.type);
        continue;
      }
      int size = 0;
      if (!input_.ReadVarintSizeAsInt(&size) || size > end - input_.CurrentPosition()) {
        return Malformed(*layout.type);
      }
      RR_RETURN_IF_REFUSED(CheckContent(field, size, depth));
    }
    return input_.CurrentPosition() == end ? MaybeError() : Malformed(*layout.type);
  }

 private:
  MaybeError CheckContent(const Layout::Field& field, int size, size_t depth) {
    const int start = input_.CurrentPosition();
    if (field.message != nullptr) return CheckMessage(*field.message, start + size, depth + 1);
    input_.Skip(size);
    if (field.is_text && !IsUtf8(wire_.substr(start, size))) {
      return InvalidArgument("{} is not valid UTF-8", field.descriptor->name());
    }
    return std::nullopt;
  }

  const std::string_view wire_;
  CodedInputStream input_;
  size_t fields_ = 0;
};

}  // namespace

MaybeError CheckRequestWire(std::string_view wire) {
  static std::map<const Descriptor*, Layout> layouts;
  static const Layout& request = LayoutOf(*api::Request::descriptor(), layouts);
  return WireChecker(wire).CheckMessage(request, static_cast<int>(wire.size()), 0);
}

uint32_t IdInWire(std::string_view wire) {
  CodedInputStream input = StreamOf(wire);
  constexpr uint32_t kIdTag =
      WireFormatLite::MakeTag(api::Request::kIdFieldNumber, WireFormatLite::WIRETYPE_VARINT);
  uint32_t tag = input.ReadTag();
  while (tag != kIdTag && WireFormatLite::SkipField(&input, tag)) tag = input.ReadTag();
  uint32_t id = 0;
  return tag == kIdTag && input.ReadVarint32(&id) ? id : 0;
}

}  // namespace rr
