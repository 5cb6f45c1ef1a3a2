// The routines that op::RuntimeCall names: KILN_ROUTINE(enumerator, name, the files that it needs).
// The comment on each KILN_DEFINE_ROUTINE(name) is its contract.

KILN_ROUTINE(TakeStrings, take_strings, "")
KILN_ROUTINE(GiveStrings, give_strings, "")
KILN_ROUTINE(IndexRows, index_rows, "")

KILN_ROUTINE(Compare, compare, "bytes")
KILN_ROUTINE(SortStrings, sort_strings, "bytes")
KILN_ROUTINE(Length, length, "bytes")
KILN_ROUTINE(Strip, strip, "bytes")
KILN_ROUTINE(Substring, substring, "bytes")
KILN_ROUTINE(ToBytes, to_bytes, "bytes")
KILN_ROUTINE(FromBytes, from_bytes, "bytes")
KILN_ROUTINE(AsciiCase, ascii_case, "bytes")

KILN_ROUTINE(SplitAtAny, split_at_any, "words")
KILN_ROUTINE(Split, split, "words")
KILN_ROUTINE(Join, join, "words")
KILN_ROUTINE(Ngrams, ngrams, "words")

KILN_ROUTINE(RegexMatch, regex_match, "regex")
KILN_ROUTINE(RegexReplace, regex_replace, "regex")

KILN_ROUTINE(DecodeUnicode, decode_unicode, "unicode")
KILN_ROUTINE(EncodeUnicode, encode_unicode, "unicode")
KILN_ROUTINE(UnicodeCase, unicode_case, "unicode")

KILN_ROUTINE(ParseNumber, parse_number, "numbers")
KILN_ROUTINE(FormatNumber, format_number, "numbers")
KILN_ROUTINE(DecodeCsv, decode_csv, "numbers csv")
KILN_ROUTINE(EncodeBase64, encode_base64, "base64")
KILN_ROUTINE(DecodeBase64, decode_base64, "base64")

KILN_ROUTINE(Fingerprint, fingerprint, "hash")
KILN_ROUTINE(SipHash, sip_hash, "hash")
KILN_ROUTINE(MurmurHash, murmur_hash, "hash")

KILN_ROUTINE(MakeTable, make_table, "hash table")
KILN_ROUTINE(FindInTable, find_in_table, "hash table")
KILN_ROUTINE(ExportTable, export_table, "hash table")
KILN_ROUTINE(ChangeTable, change_table, "hash table")
KILN_ROUTINE(FirstEqual, first_equal, "hash table")

KILN_ROUTINE(FindFeatures, find_features, "hash table wire example")
KILN_ROUTINE(ListFeatures, list_features, "hash table wire example")
KILN_ROUTINE(DenseFeature, dense_feature, "hash table wire example")
KILN_ROUTINE(RaggedFeature, ragged_feature, "hash table wire example")
KILN_ROUTINE(ParseTensor, parse_tensor, "wire tensor")

KILN_ROUTINE(DecodeWav, decode_wav, "wav")
// In runtime/images.
KILN_ROUTINE(DecodeImage, decode_image, "")
