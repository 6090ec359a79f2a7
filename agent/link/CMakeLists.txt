rr_library(rr_link
  SOURCES amqp_table.cc broker_url.cc connection.cc consumers.cc declarer.cc dialer.cc incoming.cc
          link.cc publisher.cc session.cc tls.cc wire.cc
  PUBLIC rr_core
  PRIVATE rr_process asio rabbitmq::rabbitmq absl::strings OpenSSL::SSL)
