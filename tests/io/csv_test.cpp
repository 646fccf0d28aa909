#include <sys/resource.h>

#include <bit>
#include <cmath>
#include <csignal>

#include "io/stored_bytes.hpp"
#include "scratch_folder.hpp"
#include "support/expect.hpp"

namespace cotan::testing {
namespace {

using namespace std::string_literals;
using Values = std::vector<double>;
using Names = std::vector<std::string>;

class Csv : public ::testing::Test {
 protected:
  Table load(const std::string& bytes, const CsvOptions& options = {}) const {
    put_bytes(file, bytes);
    return load_csv(file, options);
  }
  /// The cells as the column x, beside one of labels.
  Table with_cells(const Names& cells, char separator, const CsvOptions& options = {}) const {
    std::string text = "id"s + separator + "x\n";
    for (const std::string& cell : cells) text += "r"s + separator + '"' + cell + "\"\n";
    return load(text, options);
  }
  Values column(const Names& cells, char separator = ',', const CsvOptions& options = {}) const {
    return with_cells(cells, separator, options)["x"].to_vector();
  }

  ScratchFolder folder;
  std::filesystem::path file = folder / "table.csv";
};

std::string utf16(const std::string& latin1, bool big_endian) {
  std::string wide = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : latin1) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return wide;
}

TEST_F(Csv, AFileAsPeopleSaveItGivesTheSameNumbers) {
  for (const std::string& text :
       Names{"time,level\n1,2.5\n2,-0.125\n",
             "\xEF\xBB\xBFtime,level\r\n1,2.5\r\n\r\n  \r\n2,-1.25E-1\r\n,\r\n",
             "time,level\r1,+2.5\r2,\u22120.125",
             "site,time,level\n\"A, \"\"north\"\"\",1,2.5\n\"B\n# south\",2,-.125\n",
             "site,time,level\n5\" pipe,1,2.5\n#2,2,-0.125\n",
             "site;time;level\nA, north;1;2,5\nB, south;2;-0,125",
             "time;level\n1;2.5\n2;-0.125",
             "time,level\n\"1\",\"2,5\"\n\"2\",\"-0,125\"",
             "time|level\n1|2.5\n2|-0.125",
             "time   level\n   1   2.5 \n   2  -0.125\n",
             "sep=:\ntime:level\n1:2.5\n2:-0.125\n",
             "Gauge readings\n\nsite\t time\t level\nA\t1\t 2.5\nB\t2\t-0.125\n",
             "Gauge readings,,\n,,\nsite,time,level\nA,1,2.5\nB,2,-0.125\n",
             "Gauge, north\nBy me, today\ntime,level\n1,2.5\n2,-0.125\n",
             "Gauge, north\nBy me, today\ntime;level\n1;2,5\n2;-0,125\n",
             "Station,42\nExported,2024-01-31\ntime,level\n1,2.5\n2,-0.125\n",
             "Report,\n2024-05-01,\ntime,level\n1,2.5\n2,-0.125\n",
             "2024\ntime,level\n1,2.5\n2,-0.125\n",
             "Station,42,\n\nsite,time,level\nA,1,2.5\nB,2,-0.125\n",
             "# a \"note, with a quote\n#another\ntime,level\n1,2.5\n# 7,7\n2,-0.125\n",
             "# made by NumPy\n# time level\n1.0e+00 2.5e+00\n2.0e+00 -1.25e-01\n",
             "time,level\ns,m\n1,2.5\n2,-0.125\n",
             "site,time,level\n,[fortnights],(m a.s.l.)\nA,1,2.5\nB,2,-0.125\n",
             "time,level\nfortnights,furlongs\n1,2.5\n2,-0.125\n",
             "time,level\n1,2.5\n2,-0.125\nMax,2.5\n\nHarbour office, 2020\n",
             "time,level,\n1,2.5,\n2,-0.125,\n",
             "time,level\n1,2.5,\n2,-0.125,\n",
             "time,level,note\n1,2.5,\n2,-0.125,wet\n",
             ",time,level\n0,1,2.5\n1,2,-0.125\n",
             "time,level\n1,2.5\n2,-0.125\nTotal,2.375\n\nSource: the harbour\n(2 rows)\n",
             "site,time,level\nN\xEEmes,1,2.5\nK\xF6ln,2,-0.125\n",
             utf16("time\tlevel\r\n1\t2.5\r\n2\t-0.125\r\n", false),
             utf16("time,level\n1,2.5\n2,-0.125\n", true)}) {
    SCOPED_TRACE(text);
    EXPECT_NO_THROW({
      const Table table = load(text);
      EXPECT_EQ(table["time"].to_vector(), (Values{1, 2}));
      EXPECT_EQ(table["level"].to_vector(), (Values{2.5, -0.125}));
    });
  }
}

TEST_F(Csv, WithoutAHeaderNoRowIsLost) {
  for (const char* text :
       {"1,2.5\n2,3\n", "1;2,5\n2;3\n", "A,2.5\nB,3\n", "A;2,5\nB;3,0\n", "Gauge\n1,2.5\n2,3\n",
        "2024-01-01,2.5\n2024-01-02,3\n", "1 2.5\n2 3\n"}) {
    EXPECT_EQ(load(text)["column 2"].to_vector(), (Values{2.5, 3})) << text;
  }
  EXPECT_EQ(load("A,NA\nB,3\n").rows(), 2);
  EXPECT_EQ(load("1\n2\n3\n")["column 1"].to_vector(), (Values{1, 2, 3}));
  EXPECT_EQ(load("1\n\"\"\n3\n").rows(), 3);
  for (const std::string cell : {"about 1", "#DIV/0!", "\uff11"})
    EXPECT_REFUSED(FileError, load(cell + ",1\n2,3\n3,4\n")["column 1"], "line 1", "not a number");
  EXPECT_REFUSED(FileError, load("1,four\n2,3\n3,4\n")["column 2"], "line 1", "four");
}

TEST_F(Csv, OptionsSayWhereTheTableIs) {
  const std::string text = "\"Open quote\ncountry,2019,2020\nA,1,2\nB,3,4\nWorld,4,6\n";
  const Table table = load(text, {.skip_lines = 1, .header = true, .footer_rows = 1});
  EXPECT_EQ(table["2020"].to_vector(), (Values{2, 4}));
  EXPECT_REFUSED(FileError, load(text, {.skip_lines = 1})["2020"], "line 2 is the header");
  EXPECT_EQ(load("a,b\n1,2\n", {.header = false}).rows(), 2);
  EXPECT_REFUSED(NumericError, load(text, {.decimal = ';'}), "decimal");
  EXPECT_REFUSED(NumericError, load(text, {.separator = '"'}), "separator");
  EXPECT_REFUSED(NumericError, load(text, {.skip_lines = -1}), "negative");
}

TEST_F(Csv, RowsThatMayNotBeDataAreReported) {
  EXPECT_REFUSED(FileError, load("a,b\n1,2\n3\n5,6\n"), "line 3 has 1 cell", "line 1 has 2");
  EXPECT_REFUSED(FileError, load("a,b\n1,2\n3,4\n5"), "line 4 has 1 cell");
  EXPECT_REFUSED(FileError, load("a,b,c\n1,2,\n3,4,5,\n6,7,\n"), "line 3 has 4 cells");
  EXPECT_REFUSED(FileError, load("a,b\n1,2,5\n2,3,5\n"), "line 2 has 3 cells", "quotes");
  EXPECT_REFUSED(FileError, load("a,b,c\n1,2\n3,4\n"), "line 2 has 2 cells");
  EXPECT_REFUSED(FileError, load("level\n2,5\n3,5\n"), "line 2", "one number or 2 cells");
  EXPECT_EQ(load("level\n2,5\n3,5\n", {.separator = ';'})["level"].to_vector(), (Values{2.5, 3.5}));
  EXPECT_REFUSED(FileError, load("a,b\n\"x,1\n\"y\",2\nz,3\n"), "line 2", "quote");
  EXPECT_REFUSED(FileError, load("a,b\nx,1\n\"y,2\n"), "line 3", "quote");
  EXPECT_EQ(load("id,b\n101,1\nA7,2\n102,3\n103,4\n\nB8,5\nC9,\n").rows(), 6);
  const std::string total = "site,b\nA,1\nB,2\nTotal,3\n";
  EXPECT_REFUSED(FileError, load(total), "line 4", "footer_rows");
  EXPECT_EQ(load(total, {.footer_rows = 0}).rows(), 3);
  EXPECT_REFUSED(FileError, load("a,b\n1,2\na,b\n3,4\n")["b"], "line 3");
  EXPECT_REFUSED(FileError, load("site,b\nA,<0.1\nB,2\nC,3\n")["b"], "line 2", "<0.1");
  EXPECT_REFUSED(FileError, load("site,b\nA,m\nB,2\nC,3\n")["b"], "from line 2");
  EXPECT_REFUSED(FileError, load("a,b\n1,1\n2,2\nfour,3\n")["a"], "line 4", "four");
  EXPECT_REFUSED(FileError, load("a,b\nfour,1\n2,2\n3,3\n")["a"], "line 2", "four");
}

TEST_F(Csv, ABadCellHarmsOnlyItsColumn) {
  const Table table = load("a,b,note\n1,2,\"two\nlines\"\n\n3,four,\n5,6,x\n");
  EXPECT_EQ(table["a"].to_vector(), (Values{1, 3, 5}));
  EXPECT_REFUSED(FileError, table["b"], "table.csv", "line 5, column 'b': 'four' is not a number");
  EXPECT_EQ(table.text("note"), (Names{"two\nlines", "", "x"}));
  EXPECT_EQ(table.kind("b"), ColumnKind::numbers);
  EXPECT_EQ(table.kind("note"), ColumnKind::text);
  for (const char* cell : {"5%", "$5", "(5)", "5-", "-", "1,2,3", "0x10", "#DIV/0!", "+-1", "1 2"})
    EXPECT_REFUSED(FileError, column({"1", cell, "2", "3"}), "line 3", cell);
  EXPECT_REFUSED(FileError, column({"1e999"}), "too large");
}

TEST_F(Csv, MissingCellsAreNaN) {
  const Values x =
      column({"", "NA", "-inf", "#N/A", "nan", "-99.99"}, ',', {.missing = {"-99.99"}});
  EXPECT_EQ(std::ranges::count_if(x, [](double value) { return std::isnan(value); }), 5);
  EXPECT_EQ(x[2], -INFINITY);
  EXPECT_EQ(load("a,b\n1,\n2,NA\n").kind("b"), ColumnKind::empty);
  EXPECT_EQ(load("a,b\n")["b"].shape(), Shape{0});
}

TEST_F(Csv, ThousandsAreNeverTakenForDecimalsOrTheReverse) {
  EXPECT_EQ(column({"1,234", "1,234.5"}), (Values{1234, 1234.5}));
  EXPECT_EQ(column({"1.234", "1.234.567"}, ';'), (Values{1234, 1234567}));
  EXPECT_EQ(column({"1,234", "0,5"}, '\t'), (Values{1.234, 0.5}));
  EXPECT_EQ(column({"1 234,5", "-12\u00a0345", "1'000"}, ';'), (Values{1234.5, -12345, 1000}));
  EXPECT_EQ(column({"1.234", "2"}), (Values{1.234, 2}));
  EXPECT_EQ(column({"1,234", "2"}, ';'), (Values{1.234, 2}));
  EXPECT_EQ(load("x,y\n\"1,234\",2.5\n")["x"].item(), 1234);
  EXPECT_EQ(load("x;y\n1.234;2.5\n")["x"].item(), 1.234);
  EXPECT_EQ(column({"1,234"}, ',', {.decimal = '.'}), Values{1234});
  for (const auto& [cells, separator] : {std::pair{Names{"7", "1,234"}, ','},
                                         {{"7", "1,234"}, '\t'},
                                         {{"7", "1.234"}, ';'},
                                         {{"2,5", "1.234"}, ','},
                                         {{"2.5", "1,234"}, ','}}) {
    const Table table = with_cells(cells, separator);
    EXPECT_REFUSED(FileError, table["x"], "line 3", "set decimal");
  }
  EXPECT_REFUSED(FileError, load("x,y\n1.234,\"2,5\"\n")["x"], "set decimal");
  EXPECT_REFUSED(FileError, column({"2.5", "3,5"}, ';'), "line 3", "'2.5' on line 2");
}

TEST_F(Csv, WholeNumbersAreNeverRounded) {
  const Table table = with_cells({"1e3", "9007199254740993", "-9223372036854775808"}, ',');
  EXPECT_REFUSED(FileError, table["x"], "line 3", "integers()");
  EXPECT_EQ(table.integers("x").to_vector<std::int64_t>(),
            (std::vector<std::int64_t>{1000, 9007199254740993, INT64_MIN}));
  EXPECT_EQ(column({"9007199254740994"}), Values{9007199254740994.0});
  for (const char* cell : {"2.5", "", "9223372036854775808", "inf"})
    EXPECT_REFUSED(FileError, with_cells({"1", cell}, ',').integers("x"), "line 3");
}

TEST_F(Csv, DatesAreSecondsSince1970) {
  constexpr double kLeapDay = 1709164800;  // date -u -d 2024-02-29 +%s
  for (const char* day : {"2024-02-29", "2024/2/29", "29/02/2024", "2/29/2024", "29.02.2024",
                          "29 Feb 2024", "February 29, 2024", "2/29/2024 12:00 AM"})
    EXPECT_EQ(column({day}), Values{kLeapDay}) << day;
  for (const char* time : {"2024-02-29T13:30:00.25Z", "2024-02-29 19:00:00.25+05:30",
                           "2024-02-28T23:30:00,25-1400", "2024-02-29 1:30:00.25 PM UTC"})
    EXPECT_EQ(column({time}), Values{kLeapDay + 48600.25}) << time;
  EXPECT_EQ(column({"1969-12", "1970-01"}), (Values{-31 * 86400, 0}));
  EXPECT_EQ(column({"02/01/1970", "13/01/1970"}), (Values{86400, 12 * 86400}));
  EXPECT_EQ(column({"02.01.1970"}), Values{86400});
  EXPECT_EQ(column({"02.01.1970"}, ',', {.day_first = false}), Values{31 * 86400});
  EXPECT_EQ(column({"02/01/1970"}, ',', {.day_first = false}), Values{31 * 86400});

  EXPECT_REFUSED(FileError, column({"01/01/2024", "01/02/2024"}), "line 3", "day_first");
  EXPECT_REFUSED(FileError, column({"13/01/2024", "01/13/2024"}), "line 3", "another order");
  EXPECT_REFUSED(FileError, column({"2024-01-01 10:00Z", "2024-01-01 11:00"}), "no time zone");
  for (const char* cell : {"2023-02-29", "01/02/24", "2024-01-01 10:00 EST", "45000"})
    EXPECT_REFUSED(FileError, column({"2024-01-01", "2024-01-02", cell}), "line 4", "not a date");
}

TEST_F(Csv, EveryNamePicksOneColumn) {
  const Table table = load("a,,a,column 2,'tis\n1,2,3,4,5\n");
  EXPECT_EQ(table.names(),
            (Names{"a (column 1)", "column 2 (column 2)", "a (column 3)", "column 2", "'tis"}));
  EXPECT_EQ(table["a (column 3)"].item(), 3);
  EXPECT_REFUSED(FileError, table["a"], "several columns", "'a (column 3)'");
  EXPECT_REFUSED(FileError, table["A"], "no column 'A'", "from line 1");
  EXPECT_EQ(load("Mauna Loa, Hawaii\nyears,ppm\n1,2\n")["ppm"].item(), 2);
  EXPECT_EQ(load("site,Na\nA,1\n", {.header = true})["Na"].item(), 1);
}

TEST_F(Csv, OtherEncodingsAndOtherFiles) {
  const std::string latin1 = "t,H\xF6he\n1,2\n";
  EXPECT_REFUSED(FileError, load(latin1)["Höhe"], "not UTF-8", "encoding");
  EXPECT_EQ(load(latin1, {.encoding = "windows-1252"})["Höhe"].item(), 2);
  EXPECT_EQ(load(utf16(latin1, false))["Höhe"].item(), 2);
  EXPECT_REFUSED(FileError, load(utf16(latin1, false).substr(2)), "UTF-16LE");
  EXPECT_REFUSED(FileError, load(utf16(latin1, false) + 'x'), "line 3 is not valid UTF-16");
  EXPECT_REFUSED(NumericError, load(latin1, {.encoding = "runes"}), "runes");
  EXPECT_REFUSED(FileError, load_csv(fixture("numpy_stored.npz")), "workbook");
  EXPECT_REFUSED(FileError, load("\n,,\n# nothing\n"), "no rows");
  EXPECT_REFUSED(FileError, load_csv(folder / "none.csv"), "none.csv", "No such file");
  std::filesystem::resize_file(file, std::uintmax_t{1} << 31);
  EXPECT_REFUSED(FileError, load_csv(file), "2 GiB");
}

TEST_F(Csv, SavedNumbersComeBackExactly) {
  Values x{0.1, -0.0, 1.234, 5e-324, 1.7976931348623157e308, 0x1.0000000000001p62, INFINITY};
  std::mt19937_64 bits(1);
  while (x.size() < 2000) {
    if (const auto value = std::bit_cast<double>(bits()); !std::isnan(value)) x.push_back(value);
  }
  const Tensor single = noise(0, {2000}, DType::f32), whole = arange(2000) + (INT64_MAX - 2000);
  save_csv(file, {{"x", from_vector(x)}, {"f32", single}, {"i64", whole}, {"flag", single > 0}});
  const Table table = load_csv(file);
  const Values back = table["x"].to_vector();
  EXPECT_EQ(back, x);
  EXPECT_TRUE(std::signbit(back[1]));
  EXPECT_EQ(table["f32"].to_vector(), single.to_vector());
  EXPECT_TRUE(all(table.integers("i64") == whole));
  EXPECT_EQ(table["flag"].to_vector(), (single > 0).to_vector());

  save_csv(file, std::map<std::string, Tensor>{{"x", tensor({NAN, 1.234F, NAN}) * 0 + 1.234}});
  EXPECT_EQ(bytes_of(file), "\"x\"\nNaN\n1.234\nNaN\n");
  EXPECT_EQ(load_csv(file)["x"](1).item(), 1.234);
  EXPECT_EQ(load_csv(file).rows(), 3);
}

TEST_F(Csv, SavedNamesStayTextAndComeBack) {
  save_csv(file, {{"=1+1", ones({1})}, {"@a", ones({1})}, {"2024", ones({1})}, {"a", ones({1})}});
  EXPECT_EQ(bytes_of(file), "\"'=1+1\",\"'@a\",\"'2024\",\"a\"\n1,1,1,1\n");
  for (const std::string& name : Names{"=cmd|'/c calc'!A1",
                                       "+x",
                                       "-x",
                                       "\t=x",
                                       "'=x",
                                       "''",
                                       "'tis",
                                       " x ",
                                       "NA",
                                       "inf",
                                       "1,5",
                                       "2024-01-01",
                                       "a,\"b\"\r\n# c",
                                       "a;b;c",
                                       "a\tb",
                                       "# x",
                                       "sep=;",
                                       "Total",
                                       "m",
                                       "(s)",
                                       "column 2",
                                       "\xEF\xBB\xBFx",
                                       "a b c",
                                       "é\xFF",
                                       "12 kg"}) {
    for (const Tensor& x : {tensor({1, 2}), tensor({NAN, NAN}), zeros({0})}) {
      save_csv(file, {{name, x}});
      EXPECT_EQ(load_csv(file).names(), Names{name});
      EXPECT_EQ(load_csv(file).rows(), x.size()) << name;
      save_csv(file, {{name, x}, {name + name, x}});
      EXPECT_EQ(load_csv(file).names(), (Names{name, name + name}));
    }
  }
}

TEST_F(Csv, AFailedSaveKeepsTheOldFile) {
  const Tensor x = noise(0, {1000});
  put_bytes(file, "old");
  EXPECT_REFUSED(ShapeError, save_csv(file, {{"a", x}, {"b", ones({2})}}), "'b'", "[1000]");
  EXPECT_REFUSED(ShapeError, save_csv(file, {{"a", eye(2)}}), "vectors");
  EXPECT_REFUSED(ShapeError, save_csv(file, {}), "one column");
  EXPECT_REFUSED(DTypeError, save_csv(file, {{"a", x.astype(DType::c128)}}), "imaginary");
  EXPECT_REFUSED(DTypeError, save_csv(file, {{"a", x.astype(DType::mp)}}), "save_npz");
  EXPECT_REFUSED(FileError, save_csv(file, {{"a", x}, {"a", x}}), "two columns");
  EXPECT_REFUSED(FileError, save_csv(file, {{"", x}}), "empty");
  EXPECT_REFUSED(TraceError, grad([&](In y) { return save_csv(file, {{"y", y}}), sum(y); })(x));

  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit full_disk{100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full_disk);
  const auto outcome = refused<FileError>([&] { save_csv(file, {{"a", x}}); }, {"too large"});
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(outcome);
  EXPECT_EQ(bytes_of(file), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace cotan::testing
