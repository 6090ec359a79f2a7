#include <gflags/gflags.h>

#include "tools/ctl/commands.h"

DEFINE_string(socket, "", "The agent's socket (or RR_SOCKET)");
DEFINE_string(application, "", "The application whose keys and messages these are");
DEFINE_bool(json, false, "Print one JSON object a line");

DEFINE_bool(watch, false, "Refresh until interrupted");
DEFINE_string(interval, "1s", "The time between refreshes");
DEFINE_string(timeout, "", "Fail after this long; if absent, 5s, but never for drain");
DEFINE_string(max_stall, "30s", "Unhealthy after this long with no confirm for what was sent");
DEFINE_string(max_age, "", "Unhealthy if a message has waited this long to be sent");

DEFINE_string(file, "", "Read this file instead of standard input");
DEFINE_bool(lines, false, "Make a message of each line that is not blank");
DEFINE_string(exchange, "", "The exchange; if absent, the routing key names a queue");
DEFINE_string(routing_key, "", "The routing key");
DEFINE_string(group, "", "The group, whose messages keep their order");
DEFINE_string(header, "", "NAME=TEXT, or NAME:=VALUE for a number, true or false; may be repeated");
DEFINE_string(content_type, "", "Such as application/json");
DEFINE_string(content_encoding, "", "Such as gzip");
DEFINE_string(correlation_id, "", "The AMQP property");
DEFINE_string(reply_to, "", "The AMQP property");
DEFINE_string(type, "", "A message's type, or an exchange's: direct, fanout, topic or headers");
DEFINE_uint32(priority, 0, "0 to 9, higher first");
DEFINE_string(ttl, "", "Give it up if it is still unsent after this long");
DEFINE_string(delay, "", "Do not send it for this long");
DEFINE_bool(droppable, false, "It may be given up when the store is full");
DEFINE_string(replace_key, "", "Replace the unsent message that has this key");
DEFINE_uint32(max_attempts, 0, "A message fails after this many; 0 leaves it to the agent");
DEFINE_string(idempotency_key, "", "Makes it safe to run the same command again");

DEFINE_uint32(count, 1, "How many messages to take");
DEFINE_bool(all, false, "Every message that the command applies to");
DEFINE_bool(follow, false, "Keep receiving until interrupted");
DEFINE_string(wait, "1s", "How long to wait for each message");
DEFINE_uint64(if_version, 0, "If given, the version that the key must have; 0 means absent");

DEFINE_string(argument, "",
              "NAME=TEXT, or NAME:=VALUE for a number, true or false; may be repeated");
DEFINE_bool(forget, false, "Stop declaring it; nothing is deleted at the broker");

DEFINE_string(lease, "", "How long a delivery may go unacked; 30s if absent");
DEFINE_string(retry_delay, "", "The wait after a first failed attempt; 1s if absent");
DEFINE_string(gap_timeout, "", "Go past a missing predecessor after this long");
DEFINE_string(on_gap, "continue", "When a predecessor will never come: continue or hold");
DEFINE_string(max_bytes, "", "The inbox's quota, such as 16MiB");
DEFINE_string(id_property, "", "Take ids from message_id (the default) or correlation_id");
DEFINE_string(id_header, "", "Take ids from this header");
DEFINE_string(id_json_pointer, "", "Take ids from this place in the body, such as /id");
DEFINE_string(application_header, "", "Another name for the header message_application");
DEFINE_string(type_header, "", "Another name for the header message_type");
DEFINE_string(previous_id_header, "", "Another name for the header message_previous_id");

DEFINE_string(queue, "", "Only messages from this queue");
DEFINE_bool(dry_run, false, "List what it would apply to, and change nothing");
DEFINE_bool(force, false, "Do not ask first");

namespace rr::ctl {
namespace {

constexpr std::string_view kUsage = R"(Talks to a running agent.

  rr-ctl --socket=/run/rr.sock status
  sensor | rr-ctl --socket=/run/rr.sock send --lines --routing_key=readings
)";

std::vector<Command> Commands() {
  return {
      {"status", "", "Shows the link, the backlog, and what holds it up",
       "watch interval timeout json", ShowStatus},
      {"health", "", "Exits 0 if all is well, and otherwise says why not",
       "max_stall max_age timeout json", CheckHealth},
      {"drain", "", "Waits until the outbox is empty", "timeout", Drain},
      {"send", "[BODY]", "Commits BODY, a file or standard input as a message",
       "exchange routing_key lines file application group header content_type content_encoding "
       "correlation_id reply_to type priority ttl delay droppable replace_key max_attempts "
       "idempotency_key json",
       Send},
      {"receive", "QUEUE", "Prints messages, and then acks them",
       "application count all follow wait json", Receive},
      {"get", "KEY", "Prints a key's value", "application json", Get},
      {"put", "KEY [VALUE]", "Sets a key to VALUE, a file or standard input",
       "application file if_version idempotency_key json", Put},
      {"declare exchange", "NAME", "Has the agent keep an exchange declared",
       "type argument forget application", DeclareExchange},
      {"declare queue", "NAME", "Has the agent keep a quorum queue declared",
       "argument forget application", DeclareQueue},
      {"declare binding", "FROM TO", "Has the agent keep exchange FROM bound to queue TO",
       "routing_key argument forget application", DeclareBinding},
      {"subscribe", "QUEUE", "Fills an application's inbox from a queue",
       "application lease max_attempts retry_delay gap_timeout on_gap max_bytes id_property "
       "id_header id_json_pointer application_header type_header previous_id_header",
       Subscribe},
      {"unsubscribe", "QUEUE", "Stops that; what is in the inbox stays", "application",
       Unsubscribe},
      {"outbox retry", "[ID...]", "Sends failed messages again",
       "group all application dry_run json", RetryOutbox},
      {"outbox skip", "[ID...]", "Gives up failed messages, or any unsent one by its id",
       "group all application dry_run force json", SkipOutbox},
      {"inbox retry", "[ID...]", "Delivers failed messages again",
       "group all application queue dry_run json", RetryInbox},
      {"inbox skip", "[ID...]", "Gives up failed messages",
       "group all application queue dry_run force json", SkipInbox},
      {"inbox release", "[ID...]", "Lets held messages go without their predecessors",
       "group all application queue dry_run force json", ReleaseInbox},
      {"backup", "DIRECTORY", "Makes a consistent copy of the running store", "", Backup},
      {"damage clear", "", "Clears the report of damage from the status", "force", ClearDamage},
  };
}

}  // namespace
}  // namespace rr::ctl

int main(int argc, char** argv) {
  return rr::RunCommand({"rr-ctl", rr::ctl::kUsage, __FILE__}, "socket", rr::ctl::Commands(), argc,
                        argv);
}
