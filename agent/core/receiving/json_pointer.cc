#include "agent/core/receiving/json_pointer.h"

#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace rr {
namespace {

// Each event returns whether to go on.
class Finder final : public nlohmann::json::json_sax_t {
 public:
  explicit Finder(const std::string& pointer) {
    for (const absl::string_view step : absl::StrSplit(absl::string_view(pointer).substr(1), '/')) {
      path_.push_back(absl::StrReplaceAll(step, {{"~1", "/"}, {"~0", "~"}}));
    }
  }

  std::string TakeResult() { return std::move(result_); }

  bool null() override { return Scalar(""); }
  bool boolean(bool /*value*/) override { return Scalar(""); }
  bool binary(binary_t& /*bytes*/) override { return Scalar(""); }
  bool number_integer(int64_t value) override { return Scalar(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return Scalar(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return Scalar(text); }
  bool string(std::string& text) override { return Scalar(text); }

  bool start_object(size_t /*size*/) override { return Enter(/*array=*/false); }
  bool start_array(size_t /*size*/) override { return Enter(/*array=*/true); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }
  bool key(std::string& name) override {
    if (aside_ == 0) key_ = name;
    return true;
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  // Whether the value that starts now is on the path.
  bool IsOnPath() {
    if (aside_ > 0) return false;
    if (depth_ == 0) return true;
    return (in_array_ ? std::to_string(index_++) : key_) == path_[depth_ - 1];
  }

  bool Scalar(const std::string& text) {
    if (!IsOnPath()) return true;
    if (depth_ == path_.size()) result_ = text;
    return false;
  }

  bool Enter(bool array) {
    if (!IsOnPath()) return ++aside_ > 0;
    in_array_ = array;
    index_ = 0;
    return ++depth_ <= path_.size();
  }

  // Leaving a container on the path ends the search.
  bool Leave() { return aside_-- > 0; }

  std::vector<std::string> path_;
  // Open containers on the path, and off it.
  size_t depth_ = 0;
  int64_t aside_ = 0;
  bool in_array_ = false;
  size_t index_ = 0;
  std::string key_;
  std::string result_;
};

}  // namespace

bool IsJsonPointer(const std::string& pointer) {
  return pointer.starts_with('/') &&
         absl::StrReplaceAll(pointer, {{"~0", "_"}, {"~1", "_"}}).find('~') == std::string::npos;
}

std::string FindInJson(std::string_view json, const std::string& pointer) {
  Finder finder(pointer);
  nlohmann::json::sax_parse(json.begin(), json.end(), &finder);
  return finder.TakeResult();
}

}  // namespace rr
