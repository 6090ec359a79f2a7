#include <fmt/format.h>

#include <cmath>
#include <iterator>
#include <vector>

#include "absl/strings/escaping.h"
#include "agent/protocol/json.h"

namespace rr {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

constexpr int kSingular = -1;

void AppendString(std::string_view text, std::string& out) {
  out.push_back('"');
  size_t plain = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<uint8_t>(text[i]);
    // JSON allows DEL and the C1 controls raw, but a terminal would act on them.
    const bool c1 = byte == 0xc2 && i + 1 < text.size() && static_cast<uint8_t>(text[i + 1]) < 0xa0;
    if (byte >= 0x20 && byte != '"' && byte != '\\' && byte != 0x7f && !c1) continue;
    out.append(text.substr(plain, i - plain));
    if (c1) byte = text[++i];
    plain = i + 1;
    if (byte == '"' || byte == '\\') {
      out.append({'\\', text[i]});
    } else {
      out.append(byte == '\n' ? "\\n" : fmt::format("\\u{:04x}", byte));
    }
  }
  out.append(text.substr(plain)).push_back('"');
}

void AppendReal(double value, std::string& out) {
  if (std::isfinite(value)) {
    fmt::format_to(std::back_inserter(out), "{}", value);
  } else if (std::isnan(value)) {
    out.append("\"NaN\"");
  } else {
    out.append(value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
  }
}

// Only strings, messages and 64-bit signed integers repeat in a response.
void AppendValue(const pb::Message& message, const Field& field, int index, std::string& out) {
  const pb::Reflection& from = *message.GetReflection();
  const bool singular = index == kSingular;
  const auto sink = std::back_inserter(out);
  switch (field.cpp_type()) {
    case Field::CPPTYPE_STRING: {
      std::string scratch;
      const std::string& text =
          singular ? from.GetStringReference(message, &field, &scratch)
                   : from.GetRepeatedStringReference(message, &field, index, &scratch);
      if (field.type() == Field::TYPE_STRING) return AppendString(text, out);
      out.append("\"").append(absl::Base64Escape(text)).append("\"");
      return;
    }
    case Field::CPPTYPE_MESSAGE:
      return AppendJson(singular ? from.GetMessage(message, &field)
                                 : from.GetRepeatedMessage(message, &field, index),
                        out);
    case Field::CPPTYPE_ENUM:
      return AppendString(from.GetEnum(message, &field)->name(), out);
    case Field::CPPTYPE_DOUBLE:
      return AppendReal(from.GetDouble(message, &field), out);
    case Field::CPPTYPE_BOOL:
      out.append(from.GetBool(message, &field) ? "true" : "false");
      return;
    case Field::CPPTYPE_UINT32:
      fmt::format_to(sink, "{}", from.GetUInt32(message, &field));
      return;
    case Field::CPPTYPE_UINT64:
      fmt::format_to(sink, "\"{}\"", from.GetUInt64(message, &field));
      return;
    default:
      fmt::format_to(sink, "\"{}\"",
                     singular ? from.GetInt64(message, &field)
                              : from.GetRepeatedInt64(message, &field, index));
  }
}

void AppendField(const pb::Message& message, const Field& field, std::string& out) {
  if (!field.is_repeated()) return AppendValue(message, field, kSingular, out);
  const pb::Reflection& from = *message.GetReflection();
  out.push_back(field.is_map() ? '{' : '[');
  for (int i = 0; i < from.FieldSize(message, &field); ++i) {
    if (i > 0) out.push_back(',');
    if (field.is_map()) {
      const pb::Message& entry = from.GetRepeatedMessage(message, &field, i);
      AppendValue(entry, *field.message_type()->map_key(), kSingular, out);
      out.push_back(':');
      AppendValue(entry, *field.message_type()->map_value(), kSingular, out);
    } else {
      AppendValue(message, field, i, out);
    }
  }
  out.push_back(field.is_map() ? '}' : ']');
}

}  // namespace

void AppendJson(const pb::Message& message, std::string& out) {
  std::vector<const Field*> fields;
  message.GetReflection()->ListFields(message, &fields);
  out.push_back('{');
  for (const Field* field : fields) {
    if (field != fields.front()) out.push_back(',');
    out.append("\"").append(field->name()).append("\":");
    AppendField(message, *field, out);
  }
  out.push_back('}');
}

}  // namespace rr
