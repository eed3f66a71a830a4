// Tells the kinds of file apart.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "chaincore/errors.h"
#include "fst/format.h"
#include "message.h"

namespace chaincore {

std::string excerpt(std::string_view bytes) {
  constexpr size_t kLongest = 40;
  std::string shown(bytes.substr(0, kLongest));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return "'" + shown + (bytes.size() > kLongest ? "...'" : "'");
}

namespace {

// Throws an error that says what a binary file seems to be, given that it is not an FST.
[[noreturn]] void refuse_binary(std::string_view file) {
  using namespace std::string_view_literals;
  if (file.starts_with("\x5c\xf3\xb2\x7e") || file.starts_with("\x5c\x51\x56\0"sv)) {
    fail<FormatError>("this is a FAR file, which `farextract` unpacks into FSTs");
  }
  // An archive's entry is a key, a space, perhaps Kaldi's binary mark, and the value.
  std::string_view value = file.substr(file.find(' ') + 1);
  if (value.starts_with("\0B"sv)) value.remove_prefix(2);
  if (value.starts_with(kFstMagic)) {
    constexpr size_t kEndOfArcType = 40;
    if (value.substr(0, kEndOfArcType).find("lattice") != value.npos) {
      fail<FormatError>("this is a lattice archive", kLatticeAdvice);
    }
    fail<FormatError>("this is a Kaldi archive of FSTs; name one of them as file.ark:offset");
  }
  fail<FormatError>("this is neither an OpenFst binary file nor text; it begins with ",
                    excerpt(file));
}

}  // namespace

Fst parse_fst(std::string_view file, std::optional<bool> acceptor, OutputLabels output_labels) {
  if (file.empty()) fail<FormatError>("the file is empty");
  if (file.starts_with(kFstMagic) || kFstMagic.starts_with(file)) {
    return parse_binary_file(file, output_labels);
  }
  if (file.starts_with("version https://git-lfs")) {
    fail<FormatError>("this is a Git LFS pointer, not the FST itself; run `git lfs pull`");
  }
  if (file.starts_with("\x1f\x8b")) fail<FormatError>("the file is gzipped; decompress it first");
  if (file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff")) {
    fail<FormatError>("the text is UTF-16; save it as UTF-8");
  }
  if (file.find('\0') != file.npos) refuse_binary(file);
  if (file.starts_with("\xef\xbb\xbf")) file.remove_prefix(3);
  return parse_text_fst(file, acceptor, output_labels);
}

Fst read_fst(const std::string& path, std::optional<bool> acceptor) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), path);
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    throw std::system_error(EISDIR, std::generic_category(), path);
  }
  std::ostringstream contents;
  contents << file.rdbuf();
  try {
    return parse_fst(contents.view(), acceptor);
  } catch (const FormatError& error) {
    fail<FormatError>(path, ": ", error.what());
  }
}

}  // namespace chaincore
