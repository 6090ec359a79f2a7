# The protocol apart from its I/O, which is all that the broker's fuzzer has to build.
rr_library(rr_amqp
  SOURCES amqp_table.cc broker_url.cc consumers.cc declarer.cc incoming.cc publisher.cc session.cc
          wire.cc
  PUBLIC rr_records
  PRIVATE rr_process rabbitmq::rabbitmq absl::strings)

rr_library(rr_link
  SOURCES connection.cc dialer.cc link.cc tls.cc
  PUBLIC rr_amqp rr_core
  PRIVATE rr_process asio rabbitmq::rabbitmq absl::strings OpenSSL::SSL)
