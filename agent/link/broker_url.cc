#include "agent/link/broker_url.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/status.h"

namespace rr {
namespace {

constexpr auto npos = std::string_view::npos;

template <class Number>
std::optional<Number> ParseNumber(std::string_view text, int base) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

absl::Status PercentDecode(std::string_view what, std::string_view text, std::string& out) {
  out.clear();
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      out.push_back(text[i]);
      continue;
    }
    const auto byte = ParseNumber<uint8_t>(text.substr(i + 1, 2), 16);
    if (!byte || *byte == 0 || i + 2 >= text.size()) {
      return Invalid("the {} has a stray %; write it as %25", what);
    }
    out.push_back(static_cast<char>(*byte));
    i += 2;
  }
  return absl::OkStatus();
}

absl::Status ParseCredentials(std::string_view text, BrokerUrl& url) {
  if (text.find_first_of("@/") != npos) {
    return Invalid("the user or password has an @ or a /; percent-encode it, as %40 or %2F");
  }
  url.has_user = true;
  const size_t colon = text.find(':');
  RR_RETURN_IF_ERROR(PercentDecode("user", text.substr(0, colon), url.user));
  return PercentDecode("password", colon == npos ? "" : text.substr(colon + 1), url.password);
}

absl::Status ParseAddress(std::string_view text, BrokerUrl& url) {
  const size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto is_host_character = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view(".-_:").find(c) != npos;
  };
  if (host.empty() || !std::all_of(host.begin(), host.end(), is_host_character)) {
    return Invalid("expected a host name or an address");
  }
  url.host = host;
  if (colon == npos) return absl::OkStatus();
  url.port = ParseNumber<uint16_t>(text.substr(colon + 1), 10).value_or(0);
  if (url.port != 0) return absl::OkStatus();
  return Invalid("expected a port from 1 to 65535 (write a comma in a password as %2C)");
}

absl::Status ParseUrl(std::string_view text, BrokerUrl& url) {
  const size_t scheme_end = text.find("://");
  const std::string scheme = absl::AsciiStrToLower(std::string(text.substr(0, scheme_end)));
  url.tls = scheme == "amqps";
  if (url.tls) url.port = 5671;
  if (scheme_end == npos || (scheme != "amqp" && !url.tls)) {
    return Invalid("expected amqp://user:password@host:5672/vhost, or amqps://");
  }
  text.remove_prefix(scheme_end + 3);

  if (const size_t at = text.rfind('@'); at != npos) {
    RR_RETURN_IF_ERROR(ParseCredentials(text.substr(0, at), url));
    text.remove_prefix(at + 1);
  }
  if (text.find_first_of("?#") != npos) return Invalid("it takes no query; use the agent's flags");
  const size_t slash = text.find('/');
  RR_RETURN_IF_ERROR(ParseAddress(text.substr(0, slash), url));
  if (slash == npos || slash + 1 == text.size()) return absl::OkStatus();
  RR_RETURN_IF_ERROR(PercentDecode("vhost", text.substr(slash + 1), url.vhost));
  return url.vhost.size() <= UINT8_MAX ? absl::OkStatus() : Invalid("the vhost is over 255 bytes");
}

}  // namespace

std::string BrokerUrl::ToString() const {
  return fmt::format("amqp{}://{}{}:{}/{}", tls ? "s" : "", external ? "" : user + "@",
                     host.find(':') == npos ? host : "[" + host + "]", port,
                     vhost == "/" ? "" : vhost);
}

absl::StatusOr<std::vector<BrokerUrl>> ParseBrokerUrls(std::string_view list) {
  std::vector<BrokerUrl> urls;
  const std::string text(list);
  for (const absl::string_view part : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const absl::Status status =
        ParseUrl(std::string(absl::StripAsciiWhitespace(part)), urls.emplace_back());
    RR_RETURN_IF_ERROR(Explain(fmt::format("URL {}", urls.size()), status));
  }
  return urls;
}

}  // namespace rr
