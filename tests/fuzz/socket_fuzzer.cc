// Bytes from a client, in the framing that RR_FRAMING names. Whatever is accepted must survive
// being written as JSON and read back.
#include <cstdlib>
#include <string>

#include "agent/protocol/framing.h"
#include "agent/protocol/json.h"

namespace {

void CheckRoundTrip(const rr::api::Request& request) {
  // Only replies are written by the agent, and they hold no durations.
  if (request.has_subscribe() || request.has_receive() || request.has_extend()) return;
  for (const rr::api::Message& message : request.commit().messages()) {
    if (message.has_ttl() || message.has_delay()) return;
  }
  std::string json;
  rr::AppendJson(request, json);
  rr::api::Request copy;
  const rr::MaybeError error = rr::ReadJson(json, copy);
  // JSON counts its levels differently, and has no name for an enum's unknown number.
  const bool excused = error && (error->code() == rr::api::Error::TOO_LARGE ||
                                 error->message().find("named values") != std::string::npos);
  if (error ? !excused : copy.ByteSizeLong() != request.ByteSizeLong()) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  rr::FrameSplitter splitter(/*max_frame_bytes=*/2048, rr::Framing::RR_FRAMING);
  std::string_view input(reinterpret_cast<const char*>(data), size);
  for (size_t piece = 1; piece > 0; input.remove_prefix(piece)) {
    const std::span<char> space = splitter.Space();
    piece = input.copy(space.data(), std::min(space.size(), 1 + size % 97));
    piece > 0 ? splitter.Filled(piece) : splitter.Finish();
    while (const auto frame = splitter.Next()) {
      rr::api::Request request;
      const rr::MaybeError error =
          frame->error ? frame->error
                       : rr::DecodeRequest(splitter.framing(), frame->bytes, request);
      if (error && !rr::IsUtf8(error->message())) std::abort();
      if (!error) CheckRoundTrip(request);
    }
  }
  return 0;
}
