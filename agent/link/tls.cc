#include "agent/link/tls.h"

#include <fmt/chrono.h>
#include <glog/logging.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <ctime>

#include "base/status.h"

namespace rr {
namespace {

std::string LastError() {
  const auto code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

absl::Status LoadFiles(const LinkOptions& options, SSL_CTX* context) {
  const auto unusable = [](std::string_view flag, const std::string& path) {
    return Failure("cannot use --{} {}: {}", flag, path, LastError());
  };
  if (options.ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else if (SSL_CTX_load_verify_file(context, options.ca_file.c_str()) != 1) {
    return unusable("ca_file", options.ca_file);
  }
  if (options.cert_file.empty()) return absl::OkStatus();

  // Otherwise an encrypted key would make OpenSSL ask at the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  const std::string& key_file = options.key_file.empty() ? options.cert_file : options.key_file;
  if (SSL_CTX_use_certificate_chain_file(context, options.cert_file.c_str()) != 1) {
    return unusable("cert_file", options.cert_file);
  }
  if (SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return unusable("key_file", key_file);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tls> Tls::Start(const LinkOptions& options, const std::string& host,
                               std::string& wire) {
  ERR_clear_error();
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(
      CHECK_NOTNULL(SSL_CTX_new(TLS_client_method())), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  RR_RETURN_IF_ERROR(LoadFiles(options, context.get()));

  Tls tls(Handle(CHECK_NOTNULL(SSL_new(context.get())), SSL_free));
  SSL* ssl = tls.ssl_.get();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) != 1) {
    CHECK(SSL_set1_host(ssl, host.c_str()) == 1);
    SSL_set_tlsext_host_name(ssl, host.c_str());
  }
  SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_connect_state(ssl);
  std::string nothing;
  RR_RETURN_IF_ERROR(tls.Receive("", nothing, wire));
  return tls;
}

absl::Status Tls::Receive(std::string_view bytes, std::string& plain, std::string& wire) {
  ERR_clear_error();
  BIO_write(SSL_get_rbio(ssl_.get()), bytes.data(), static_cast<int>(bytes.size()));
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  int size = 0;
  while ((size = SSL_read(ssl_.get(), record.data(), record.size())) > 0) {
    plain.append(record.data(), size);
  }
  TakeOutput(wire);
  return Explain(size);
}

absl::Status Tls::Explain(int result) const {
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return absl::OkStatus();
  if (error == SSL_ERROR_ZERO_RETURN) return Failure("the other end hung up");

  if (const auto verdict = SSL_get_verify_result(ssl_.get()); verdict != X509_V_OK) {
    const bool about_time =
        verdict == X509_V_ERR_CERT_NOT_YET_VALID || verdict == X509_V_ERR_CERT_HAS_EXPIRED;
    return absl::PermissionDeniedError(fmt::format(
        "the broker's certificate is not trusted: {}{}", X509_verify_cert_error_string(verdict),
        about_time ? fmt::format("; this machine's clock reads {:%F %T} UTC",
                                 fmt::gmtime(std::time(nullptr)))
                   : ""));
  }
  const bool is_alert = ERR_GET_REASON(ERR_peek_error()) >= SSL_AD_REASON_OFFSET;
  const std::string reason = LastError();
  if (!is_alert) return Failure("TLS failed: {}", reason);
  return absl::PermissionDeniedError("the broker refused TLS: " + reason);
}

bool Tls::is_established() const { return SSL_is_init_finished(ssl_.get()) == 1; }

void Tls::Send(std::string_view plain, std::string& wire) {
  if (plain.empty()) return;
  // It fails only after a failure that Receive has reported.
  SSL_write(ssl_.get(), plain.data(), static_cast<int>(plain.size()));
  TakeOutput(wire);
}

void Tls::TakeOutput(std::string& wire) {
  BIO* output = SSL_get_wbio(ssl_.get());
  char* bytes = nullptr;
  const auto size = BIO_get_mem_data(output, &bytes);
  wire.append(bytes, size);
  BIO_reset(output);
}

}  // namespace rr
