#include "tests/support/sample_tree.h"

namespace sanfs::test {

Contents store_sample_tree(Cluster& cluster, int files_per_directory) {
  Client& client = cluster.add_client();
  Contents contents;
  for (const std::string directory : {"one", "one/two", "three"}) {
    must(client.make(directory, S_IFDIR | 0755));
    for (int index = 0; index < files_per_directory; ++index) {
      contents[fmt::format("{}/{}", directory, index)] =
          cluster.random.text(cluster.random.any_scale(13));
    }
  }
  for (const auto& [path, bytes] : contents) must(client.store(path, bytes));
  must(client.link("one/0", "link"));
  contents["link"] = contents.at("one/0");
  must(client->properties.change_extended(*must(client.find("three")),
                                          {"user.note", std::string(3000, 'n')}));
  must(client->names.create(client->root(), "symlink",
                            {.mode = S_IFLNK, .target = std::string(2000, 't')}));

  must(client.make("sparse"));
  std::string& sparse = contents["sparse"];
  for (int piece = 0; piece < 20; ++piece) {
    sparse.resize(sparse.size() + (3 * kBlockBytes));
    must(write(*must(client.open("sparse")), sparse.size(), std::string(kBlockBytes, 's')));
    sparse.append(kBlockBytes, 's');
  }
  cluster.stop();
  return contents;
}

}  // namespace sanfs::test
