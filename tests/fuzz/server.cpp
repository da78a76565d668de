// What a peer that has the key can send to the server.

#include "common/protocol/convert.h"
#include "tests/fuzz/frames.h"

namespace sanfs::test {

void fuzz(Bytes input) {
  run_on_sample([&](Cluster& cluster) {
    cluster.start_server();
    Channel channel(cluster.loop, must(cluster.network.dial(0, cluster.network.new_fate())));
    wire::Hello hello;
    hello.set_protocol_version(kProtocolVersion);
    const auto ask = [&](const auto& request) {
      channel.notify(request);
      Frame frame;
      while (!frame.is_answer()) frame = must(channel.receive());
      return frame;
    };
    const uint64_t client = must(ask(hello).parse<wire::Hello::Reply>()).client();
    wire::Attach attach;
    attach.add_ags()->add_keys(0);
    ask(attach);
    wire::Acquire acquire;
    to_wire(kWritingAll, acquire.mutable_portion());
    for (uint64_t inode = 3; inode < 12; ++inode) {
      acquire.set_inode(inode);
      ask(acquire);
    }
    channel.send_encoded(frames_of(input));
    cluster.loop.sleep(300ms);

    // The same again, as the replay of a client that has come back.
    Channel again(cluster.loop, must(cluster.network.dial(0, cluster.network.new_fate())));
    hello.mutable_presence()->set_client(client);
    again.notify(hello);
    std::ignore = again.receive();
    again.send_encoded(frames_of(input));
    again.notify(wire::Replayed());
    cluster.loop.sleep(300ms);
  });
}

}  // namespace sanfs::test
