#include "agent/protocol/wire_check.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format.h>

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

class WireChecker {
 public:
  MaybeError CheckMessage(std::string_view wire, const Descriptor& type, size_t depth) {
    CodedInputStream input = StreamOf(wire);
    while (!input.ExpectAtEnd()) {
      RR_RETURN_IF_REFUSED(CheckShape(++fields_, depth));
      const uint32_t tag = input.ReadTag();
      const int number = WireFormatLite::GetTagFieldNumber(tag);
      const FieldDescriptor* field = type.FindFieldByNumber(number);
      if (field == nullptr) return InvalidArgument("{} has no field {}", type.name(), number);
      const WireFormatLite::WireType wire_type = WireFormatLite::GetTagWireType(tag);
      if (wire_type != WireFormat::WireTypeForFieldType(field->type())) return Malformed(type);

      if (wire_type != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
        if (!WireFormatLite::SkipField(&input, tag)) return Malformed(type);
        continue;
      }
      int size = 0;
      if (!input.ReadVarintSizeAsInt(&size) || !input.Skip(size)) return Malformed(type);
      RR_RETURN_IF_REFUSED(
          CheckContent(wire.substr(input.CurrentPosition() - size, size), *field, depth));
    }
    return std::nullopt;
  }

 private:
  MaybeError CheckContent(std::string_view content, const FieldDescriptor& field, size_t depth) {
    if (field.type() == FieldDescriptor::TYPE_MESSAGE) {
      return CheckMessage(content, *field.message_type(), depth + 1);
    }
    if (field.type() == FieldDescriptor::TYPE_STRING && !IsUtf8(content)) {
      return InvalidArgument("{} is not valid UTF-8", field.name());
    }
    return std::nullopt;
  }

  size_t fields_ = 0;
};

}  // namespace

MaybeError CheckWire(std::string_view wire, const Descriptor& type) {
  return WireChecker().CheckMessage(wire, type, 0);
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
