//! Every column type of each engine, with SQL for its boundary values and for random ones.

use fastrand::Rng;

use crate::support::{Database, Engine};

/// The user-defined types that [`list_column_types`] refers to.
pub const POSTGRES_TYPES: &str = "
    CREATE EXTENSION citext; CREATE EXTENSION hstore;
    CREATE TYPE mood AS ENUM ('sad', 'so so', 'NULL');
    CREATE TYPE pair AS (n int, data bytea, at timestamp, doc jsonb);
    CREATE DOMAIN bytes AS bytea; CREATE DOMAIN checked_bytes AS bytes CHECK (length(VALUE) < 999);
    CREATE DOMAIN document AS jsonb; CREATE DOMAIN numbers AS int[]; CREATE DOMAIN moment AS timestamp(3)";

pub struct ColumnType {
    pub declared: &'static str,
    /// SQL expressions.
    pub values: Vec<String>,
}

/// Each line is a type, a colon, and values between `|`. `$NAME` is a random value: see [`generate_value`].
const POSTGRES: &str = r#"
    boolean: true | false
    smallint: -32768 | 0
    integer: 2147483647 | $INT
    bigint: -9223372036854775808 | 9223372036854775807
    numeric: 'NaN' | 'Infinity' | 1.500 | 1e1200 | $DECIMAL
    numeric(12,3): 'NaN' | -0.001 | 999999999.999
    numeric(5,-3): 42000 | 0
    real: 'NaN' | '-Infinity' | '-0' | 3.4028235e38 | 1e-45 | $FLOAT
    double precision: 'NaN' | 'Infinity' | '-0' | 5e-324 | 1.7976931348623157e308 | $DOUBLE
    money: -12.34 | '92233720368547758.07'
    text: '' | 'null' | '\x41' | '2027-01-05T08:00:00+01:00' | $TEXT
    varchar(40): 'a  ' | $TEXT
    char(40): '' | $TEXT
    "char": 'x'
    name: 'Name'
    citext: 'AbC'
    bytea: '' | $BYTES
    date: 'infinity' | '0044-03-15 BC' | '0001-01-01' | '12345-06-07' | '2027-01-05'
    time: '24:00' | '08:00:00.000001'
    time(0): '08:00:01'
    timetz: '08:00:00.5+05:45'
    timestamp: '-infinity' | '0044-03-15 12:00 BC' | '0001-01-01' | '9999-12-31 23:59:59.999999' | '2027-03-28 02:30' | '2027-10-31 02:30' | $TIME
    timestamp(0): '1890-01-01 00:00:01'
    timestamptz: 'infinity' | '0044-03-15 12:00+00 BC' | '0001-01-01 00:00+00' | '20000-01-01 00:00+00' | $TIME
    interval: '-1 year 2 mons -3 days 04:05:06.7' | '24 hours'
    bit(3): B'010'
    varbit: B'' | B'00101'
    uuid: 'f81d4fae-7dec-11d0-a765-00a0c91e6bf6'
    inet: '::1' | '192.0.2.1/24'
    cidr: '192.0.2.0/24'
    macaddr: '08:00:2b:01:02:03'
    macaddr8: '08:00:2b:01:02:03:04:05'
    json: 'null' | ' {"b": 1,  "b": [1e999999]} ' | '"\u0000"' | '"text"' | '{}' | $JSON
    jsonb: 'null' | '"null"' | '1.10' | 'true' | '{}' | '[]' | (repeat('[', 300) || repeat(']', 300))::jsonb | $JSON
    jsonpath: '$.a[*] ? (@ > 1)'
    xml: '<a b="1">c</a>' | 'text <b/>'
    point: '(0.1,-2e300)'
    line: '{1,-1,0.5}'
    lseg: '[(0,0),(1,1)]'
    box: '(1,1),(0,0)'
    path: '[(0,0),(1,1)]' | '((0,0),(1,1))'
    polygon: '((0,0),(1,1),(1,0))'
    circle: '<(0,0),2>'
    tsvector: 'fat:2A cat'
    tsquery: 'fat & !rat'
    int4range: 'empty' | '[1,5)'
    numrange: '(1.50,)'
    tsrange: '[2027-03-28 02:30,infinity)'
    tstzrange: '[2027-01-05 08:00+01,)'
    daterange: '[2027-01-05,2027-02-01)'
    int4multirange: '{}' | '{[1,2),[5,7)}'
    oid: 4294967295
    int2vector: '1 2'
    xid: '7'
    tid: '(0,1)'
    regclass: 'pg_class'
    pg_lsn: '16/B374D848'
    hstore: 'a=>1, b=>NULL'
    mood: 'so so' | 'NULL'
    pair: '(,,,)' | ROW($INT, $BYTES, $TIME, 'null') | ROW(1, NULL, NULL, $JSON)
    checked_bytes: $BYTES
    document: 'null' | $JSON
    numbers: '{1,NULL}'
    moment: '2027-07-01 12:00:00.125'
    int[]: '{}' | '{{1,2},{3,NULL}}' | '[0:1]={5,6}' | ARRAY[$INT]
    text[]: '{NULL,"NULL",""}' | ARRAY[$TEXT, $TEXT]
    char(3)[]: '{a}'
    bytea[]: ARRAY[$BYTES, NULL]::bytea[]
    boolean[]: '{t,NULL}'
    numeric[]: '{NaN,1.50}'
    float8[]: '{NaN,-0,Infinity}' | ARRAY[$DOUBLE]
    money[]: '{1234.56}'
    timestamp[]: '{"2027-03-28 02:30",infinity}' | ARRAY[$TIME]::timestamp[]
    timestamptz[]: ARRAY[$TIME]::timestamptz[]
    jsonb[]: '{"null",NULL,"[1,2]"}' | ARRAY[$JSON]::jsonb[]
    box[]: '{(1,1),(0,0);(2,2),(1,1)}'
    hstore[]: '{"a=>1"}'
    mood[]: '{sad,"so so"}'
    pair[]: '{"(1,,,)",NULL}'
    bytes[]: '{"\\x00ff"}'
"#;

const MYSQL: &str = r#"
    boolean: true | 0 | -5
    tinyint unsigned: 255
    smallint: -32768
    mediumint unsigned: 16777215
    int: $INT
    int(6) zerofill: 42
    bigint: -9223372036854775808
    bigint unsigned: 18446744073709551615
    decimal(65,30): 0 | $DECIMAL
    float: 3.4028234e38 | 1e-45 | 7.038531e-26 | $FLOAT
    float(9,3): 123456.789
    double: 5e-324 | 1.7976931348623157e308 | $DOUBLE
    double(20,4): 12345678901.2345
    bit(1): 0 | 1
    bit(7): 53
    bit(64): 18446744073709551615
    year: 0 | 1901 | 2155
    date: '0000-00-00' | '2027-00-00' | '2027-02-31' | '0001-01-01' | '0000-01-01' | '9999-12-31'
    time(6): '-838:59:59' | '00:00:00.000001'
    datetime: '0000-00-00 00:00:00' | '2027-03-28 02:30:00' | '0001-01-01 00:00:00' | '9999-12-31 23:59:59'
    datetime(6): '2027-10-31 02:30:00.5' | '2027-01-00 01:02:03.000004' | $TIME
    timestamp(6) NULL: '0000-00-00 00:00:00' | $TIME
    char(40): '' | $TEXT
    varchar(40): 'a  ' | CONCAT('a', CHAR(0), 'b') | $TEXT
    varchar(40) COLLATE utf8mb4_bin: $TEXT
    tinytext CHARACTER SET latin1: REPEAT('é', 255)
    text: 'null' | $TEXT
    longtext: $TEXT
    binary(20): $BYTES
    varbinary(20): '' | $BYTES
    tinyblob: 'test'
    longblob: $BYTES
    enum('2','1','it''s'): '1' | '2' | 'it''s' | 'no member'
    enum('a',''): ''
    set('4','b','c'): '' | '4' | '4,c'
    json: 'null' | '"text"' | '"{}"' | ' 1.10' | '{}' | JSON_ARRAY(1.50, 18446744073709551615) | JSON_OBJECT('a', JSON_ARRAY($DOUBLE, 9088544342.689999e0, 1e0)) | $JSON
    geometry: ST_GeomFromText('LINESTRING(0 0,1.5 1)')
    point: ST_GeomFromText('POINT(1 2)', 4326)
    polygon: ST_GeomFromText('POLYGON((0 0,1 1,1 0,0 0))')
    multipoint: ST_GeomFromText('MULTIPOINT(0 0,1 1)')
    geometrycollection: ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 1))')
"#;

const MARIADB_ONLY: &str = "
    uuid: 'f81d4fae-7dec-11d0-a765-00a0c91e6bf6'
    inet4: '192.0.2.1'
    inet6: '2001:db8::1'
";

const MYSQL_ONLY: &str = "vector(2): STRING_TO_VECTOR('[1.5,-2]')";

/// Any of SQLite's columns may hold any of these.
const SQLITE_VALUES: &str = r#"0 | 1 | 1799136000 | -9223372036854775808 | 1.0 | -0.0 | 9e999 | 5e-324 | 2461410.5 | $DOUBLE
    | '' | 't' | 'true' | 'null' | '007' | '1.50' | 'Infinity' | ' [1] ' | '"text"' | '2027-01-05' | '2027-03-28 02:30:00'
    | '2027-01-05T08:00:00+01:00' | CAST(X'610062' AS TEXT) | CAST(X'ff41' AS TEXT) | $TEXT | $JSON | X'' | $BYTES"#;
const SQLITE_TYPES: &str = "INTEGER|UNSIGNED BIG INT|REAL|DOUBLE PRECISION|NUMERIC|DECIMAL(10,2)|BOOLEAN|TEXT|VARCHAR(3)|\
                            BLOB||DATE|TIME|DATETIME|TIMESTAMP|JSON|UUID|ANY";

pub fn list_column_types(db: &Database, rng: &mut Rng) -> Vec<ColumnType> {
    let parse_lines = |lines: &'static str| lines.lines().filter_map(|line| line.trim().split_once(": "));
    let types: Vec<_> = match db.engine {
        Engine::Sqlite => SQLITE_TYPES.split('|').map(|declared| (declared, SQLITE_VALUES)).collect(),
        Engine::MariaDb => parse_lines(MYSQL).chain(parse_lines(MARIADB_ONLY)).collect(),
        Engine::MySql => parse_lines(MYSQL).chain(parse_lines(MYSQL_ONLY)).collect(),
        Engine::Postgres | Engine::PgBouncer => parse_lines(POSTGRES).collect(),
    };
    let mut fill_in = |template: &str| {
        let mut value = template.trim().to_owned();
        for name in ["$INT", "$DECIMAL", "$FLOAT", "$DOUBLE", "$TEXT", "$BYTES", "$TIME", "$JSON"] {
            while value.contains(name) {
                value = value.replacen(name, &generate_value(db, name, rng), 1);
            }
        }
        value
    };
    let mut to_column_type = |(declared, templates): (_, &str)| {
        let repeated =
            templates.split(" | ").flat_map(|template| vec![template; 1 + 2 * usize::from(template.contains('$'))]);
        ColumnType { declared, values: repeated.map(&mut fill_in).chain(["NULL".to_owned()]).collect() }
    };
    types.into_iter().map(&mut to_column_type).collect()
}

fn generate_value(db: &Database, name: &str, rng: &mut Rng) -> String {
    let sign = if rng.bool() { "-" } else { "" };
    match name {
        "$INT" => rng.i32(..).to_string(),
        "$DECIMAL" => format!("{sign}{}.{}", rng.u64(..), rng.u64(..)),
        "$FLOAT" => format!("{sign}{:e}", f32::from_bits(rng.u32(1..f32::MAX.to_bits()))),
        "$DOUBLE" => {
            let number = if rng.bool() { f64::from_bits(rng.u64(1..f64::MAX.to_bits())) } else { rng.f64() * 1e6 };
            format!("{sign}{number:e}")
        }
        "$TEXT" => db.text(&generate_text(rng)),
        "$BYTES" => {
            let digits: String = (0..rng.usize(..20)).map(|_| format!("{:02x}", rng.u8(..))).collect();
            db.pick(format!("X'{digits}'"), format!("'\\x{digits}'"), format!("X'{digits}'"))
        }
        "$TIME" => {
            let time = chrono::DateTime::from_timestamp_micros(rng.i64(1_000_000..2_000_000_000_000_000)).unwrap();
            format!("'{}'", time.naive_utc())
        }
        _ => db.text(&generate_json(rng, 3).to_string()),
    }
}

fn generate_text(rng: &mut Rng) -> String {
    let characters =
        ['a', 'Z', '0', ' ', '\'', '"', '\\', ',', '{', '}', '(', '\n', '\u{1}', 'é', '日', '🚚', '?', ';'];
    (0..rng.usize(..12)).map(|_| rng.choice(characters).unwrap()).collect()
}

fn generate_json(rng: &mut Rng, max_depth: usize) -> serde_json::Value {
    match rng.u8(..if max_depth == 0 { 5 } else { 9 }) {
        0 => serde_json::Value::Null,
        1 => rng.bool().into(),
        2 => rng.i64(..).into(),
        3 => (rng.f64() * 1e10).into(),
        4 => generate_text(rng).into(),
        5 => (0..rng.usize(..4)).map(|_| generate_json(rng, max_depth - 1)).collect(),
        _ => (0..rng.usize(..4)).map(|_| (generate_text(rng), generate_json(rng, max_depth - 1))).collect(),
    }
}

/// An expression whose text differs for any two values of `column`.
pub fn select_exact(db: &Database, column: &str, declared: &str) -> String {
    let sqlite =
        format!("typeof({column}) || hex({column}) || iif(typeof({column}) = 'real', printf('%!.20e', {column}), '')");
    let mysql = match declared {
        "float" => format!("{column} + 0e0"),
        _ => format!("HEX(CAST({column} AS BINARY))"),
    };
    db.pick(sqlite, format!("quote_nullable({column}::text)"), mysql)
}
