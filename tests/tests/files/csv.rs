use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use streaming_core::files::{self, Csv, FileSource};
use streaming_core::{Input, Request, Source, Time};

use crate::support::*;

#[derive(Debug, PartialEq, Deserialize)]
struct Order<'a> {
    order_id: u32,
    item: &'a str,
    price: Option<f64>,
    paid: bool,
}

#[test]
fn files_as_people_save_them_give_the_same_orders() {
    let rows = "1,\"5\"\" disk, \"\"new\"\"\nboxed\",1.5,true\n2,nail,,false";
    let clean = format!("order_id,item,price,paid\n{rows}\n");
    let semicolons = "order_id;item;price;paid\n1;\"5\"\" disk, \"\"new\"\"\nboxed\";1.5;TRUE\n2;nail;;No\n";
    for file in [
        clean.clone(),
        format!("\u{feff}Order ID,ITEM,Price,Paid\r\n\r\n{rows}\r\n,,,\r\n"),
        format!("Orders,,,\n\"Exported on Monday, by item\"\n\n{clean}"),
        format!("sep=;\n{semicolons}"),
        semicolons.replace(';', "\t"),
        semicolons.replace(';', " | "),
        "paid,note,price,item,orderId,\n1,5\" x,1.5,\"5\"\" disk, \"\"new\"\"\nboxed\", 1,\n0,,\"\",\"nail\",2,"
            .to_owned(),
    ] {
        let folder = Folder::new();
        folder.append("orders.csv", &file);
        let batch = whole(files::source(folder.root()).csv());
        let expected = vec![
            Order { order_id: 1, item: "5\" disk, \"new\"\nboxed", price: Some(1.5), paid: true },
            Order { order_id: 2, item: "nail", price: None, paid: false },
        ];
        assert_eq!(records::<Order, FileSource<Csv>>(&batch), (expected, Vec::new()), "{file}");
    }
}

fn read<T: DeserializeOwned + Debug>(file: &str, set: fn(FileSource<Csv>) -> FileSource<Csv>) -> Vec<String> {
    let folder = Folder::new();
    folder.append("a", file);
    let (good, bad) = records::<T, FileSource<Csv>>(&whole(set(files::source(folder.root()).csv())));
    let bad = bad.iter().map(|letter| letter.to_string().split_once("/a, ").unwrap().1.to_owned());
    good.iter().map(|record| format!("{record:?}")).chain(bad).collect()
}

#[derive(Debug, PartialEq, Deserialize)]
struct Pair {
    name: String,
    value: f64,
}

#[test]
fn a_bad_row_names_its_line_and_cause() {
    assert_eq!(
        read::<Pair>("name;value\n\"a\nb\";1\nc;1,5\nd\ne;1;2\n\"f\"g;1\nh;2\n\"i;3\n", |csv| csv),
        [
            r#"Pair { name: "a\nb", value: 1.0 }"#,
            r#"Pair { name: "h", value: 2.0 }"#,
            r#"line 4: column `value`: "1,5" is not a valid f64 (see `decimal_comma`)"#,
            "line 5: the row has 1 fields, but the header has 2",
            "line 6: the row has 3 fields, but the header has 2",
            "line 7: text follows a closing quote; a quote inside quotes is written twice",
            "line 9: a quote is never closed",
        ]
    );
}

/// Reads a file that must fail as a whole, with no row set aside.
#[track_caller]
fn assert_refused<T: DeserializeOwned>(file: impl AsRef<[u8]>, expected: &str) {
    let folder = Folder::new();
    folder.append("a", file);
    let batch = whole(files::source(folder.root()).csv());
    assert_says(FileSource::<Csv>::read(&batch, 0, |_: T| panic!("a record"), |bad| panic!("{bad}")), expected);
}

#[test]
fn a_header_that_does_not_fit_is_an_error_of_the_file() {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Strict {
        #[serde(rename = "name")]
        _name: String,
    }
    assert_refused::<Pair>(
        "Title\nName;Units\na;1\n",
        r#"/a: the header has no column for the field `value`; the columns found are ["Name", "Units"]"#,
    );
    assert_refused::<Pair>("name,value,Value,value\na,1,2,3\n", "two columns for the field `value`");
    assert_refused::<Strict>("name,size\na,1\n", "no field for the header's column `size`");
    assert_refused::<Pair>(b"name,valu\xe9\na,1\n", "see `.encoding(..)`");
}

#[test]
fn a_row_in_another_encoding_names_the_setting() {
    let folder = Folder::new();
    folder.append("a", b"name,value\ncaf\xe9,1\n");
    let (_, bad) = records::<Pair, FileSource<Csv>>(&whole(files::source(folder.root()).csv()));
    assert!(bad[0].error.contains("`.encoding("), "{}", bad[0]);
}

#[test]
fn a_row_is_never_lost_as_a_header_or_title() {
    assert_refused::<Pair>("a,1\nb,2\n", r#"and `no_header`; the columns found are ["a", "1"]"#);
    assert_refused::<(String, u8)>("a,1\nb,2\n", "use `no_header`");
    assert!(read::<Pair>("a,1\nname,value\n", |csv| csv)[0].starts_with("line 1: this row is above the header"));
}

#[test]
fn tuples_maps_and_options() {
    assert_eq!(read::<(String, u8)>("Title\nname;n\na, b;1\n", |csv| csv), [r#"("a, b", 1)"#]);
    assert_eq!(read::<(String, u8)>("a:1\n", |csv| csv.no_header().separator(b':')), [r#"("a", 1)"#]);
    assert_eq!(read::<BTreeMap<String, String>>("A,2027\n007,\n", |csv| csv), [r#"{"2027": "", "A": "007"}"#]);
    assert_eq!(
        read::<Pair>("a;1,5\nb;1.500\n", |csv| csv.no_header().decimal_comma().separator(b';')),
        [r#"Pair { name: "a", value: 1.5 }"#, r#"line 2: column 2: "1.500" is not a valid f64 with a decimal comma"#]
    );
}

#[test]
fn quoted_newlines_and_the_header_survive_any_cut_and_restart() {
    let folder = Folder::new();
    let name = |n: u32| format!("a\n\"{n}\",\r\nb");
    let rows: String = (0..8000).map(|n| format!("{n},\"{}\"\r\n", name(n).replace('"', "\"\""))).collect();
    folder.append("a", format!("Title\r\nvalue,name\r\n{rows}"));
    let (mut position, mut pairs) = (None, Vec::new());
    for size in (1000..).step_by(37) {
        let mut source = files::source(folder.root()).csv();
        source.open(&until_caught_up(), position).unwrap();
        let (good, bad) =
            records::<Pair, FileSource<Csv>>(&source.next_batch(&Request::new(Time::default(), size)).unwrap());
        assert_eq!(bad, []);
        pairs.extend(good);
        position = Some(source.position().unwrap());
        if source.is_caught_up() {
            break;
        }
    }
    assert!(pairs.into_iter().eq((0..8000).map(|n| Pair { name: name(n), value: n.into() })));
}
