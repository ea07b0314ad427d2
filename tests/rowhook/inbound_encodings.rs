//! Inbound requests that are compressed or declare a charset.

use std::io::Read;

use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};

use crate::support::door::{self, BEARER, Door, compute_hmac};

const GZIP: (&str, &str) = ("content-encoding", "gzip");
const BODY: &str = r#"{"name": "Jürgen", "total": 19.90}"#;

fn read_all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn compress_gzip(body: impl AsRef<[u8]>) -> Vec<u8> {
    read_all(GzEncoder::new(body.as_ref(), Compression::fast()))
}

fn encode_text(label: &str, text: &str) -> Vec<u8> {
    encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(text).0.into_owned()
}

#[test]
fn a_compressed_body_is_decompressed() {
    let door = Door::new("");
    let bodies = [
        ("gzip", compress_gzip(BODY)),
        ("X-GZIP, identity", [compress_gzip(&BODY[..5]), compress_gzip(&BODY[5..])].concat()),
        ("deflate", read_all(ZlibEncoder::new(BODY.as_bytes(), Compression::fast()))),
        ("identity", BODY.into()),
        ("UTF-8", BODY.into()),
    ];
    for (coding, body) in bodies {
        door.post(&[BEARER, ("content-encoding", coding)], body).expect(200);
    }
    assert_eq!(door.bodies(), [BODY; 5]);
}

#[test]
fn a_body_that_cannot_be_decompressed_is_rejected() {
    let (door, compressed) = (Door::new(""), compress_gzip(BODY));
    door.post(&[BEARER, GZIP], BODY).expect(400).mentions("Content-Encoding gzip");
    door.post(&[BEARER, GZIP], &compressed[..compressed.len() - 4]).expect(400);
    door.post(&[BEARER, ("content-encoding", "br")], &compressed).expect(415).mentions("gzip or deflate");
    door.post(&[BEARER, GZIP, GZIP], compress_gzip(&compressed)).expect(415);
    assert!(door.bodies().is_empty());
}

#[test]
fn max_body_applies_after_decoding() {
    let door = Door::new("max_body = 1000000");
    door.post(&[BEARER, GZIP], compress_gzip("x".repeat(1_000_000))).expect(200);
    door.post(&[BEARER, GZIP], compress_gzip("x".repeat(1_000_001))).expect(413).mentions("max_body");
    door.post(&[BEARER, ("content-type", "text/plain; charset=latin1")], vec![0xe9; 500_001]).expect(413);

    let bomb = read_all(GzEncoder::new(&vec![b'x'; 4_000_000][..], Compression::best())).repeat(200);
    assert!(bomb.len() < 1_000_000);
    door.post(&[BEARER, GZIP], bomb).expect(413);
    assert!(door.daemon.peak_memory_kib() < 200_000, "{} KiB", door.daemon.peak_memory_kib());
}

#[test]
fn decompressed_bodies_count_against_the_shared_memory() {
    let door = Door::new("");
    door.send("{}").expect(200);
    door.settle();
    // While the store is locked, each accepted body keeps its memory. The limit has room for six.
    let _lock = door.project.lock_store();
    let request = door::request("/in/shop", &[BEARER, GZIP], &compress_gzip("x".repeat(10_000_000)));
    let (sender, responses) = std::sync::mpsc::channel();
    for _ in 0..7 {
        let (mut caller, sender) = (door.connect(), sender.clone());
        caller.write(&request).unwrap();
        std::thread::spawn(move || sender.send(caller.answer()).is_ok());
    }
    responses.recv().unwrap().unwrap().expect(503).mentions("too many large bodies");
}

#[test]
fn a_signature_may_cover_the_body_before_or_after_compression() {
    let door = Door::new("verify = 'hmac'\nsecret = 'signing-key'");
    let latin1 = encode_text("latin1", BODY);
    let compressed = compress_gzip(&latin1);
    let post_signed = |signed: &[u8]| {
        let signature = hex::encode(compute_hmac("signing-key", signed));
        door.post(&[GZIP, ("x-signature", &signature), ("content-type", "text/json; charset=latin1")], &compressed)
    };
    post_signed(&compressed).expect(200);
    post_signed(&latin1).expect(200);
    post_signed(BODY.as_bytes()).expect(401);
    assert_eq!(door.bodies(), [BODY; 2]);
}

#[test]
fn the_declared_charset_applies_to_json_text_and_forms() {
    let door = Door::new("");
    let form = "application/x-www-form-urlencoded";
    let cases = [
        ("application/json; charset=ISO-8859-1", encode_text("latin1", BODY), BODY),
        ("application/json;charset=utf-16le", BODY.encode_utf16().flat_map(u16::to_le_bytes).collect(), BODY),
        ("application/json; charset=utf8mb4", BODY.into(), BODY),
        ("text/plain; charset=us-ascii", "café".into(), r#""cafÃ©""#),
        ("text/xml; Charset=\"Shift_JIS\"", encode_text("sjis", "<a>表示</a>"), r#""<a>表示</a>""#),
        (
            &format!("{form}; charset=windows-1252"),
            b"n%E4me=J%FCrgen+%80&b=\xe9".into(),
            r#"{"näme":"Jürgen €","b":"é"}"#,
        ),
        (&format!("{form}; charset=Shift_JIS"), b"a=%95%5C%8E%A6".into(), r#"{"a":"表示"}"#),
        (&format!("{form}; charset=utf-16le"), b"a\0=\0\xe9\0".into(), r#"{"a":"é"}"#),
        ("text/plain; charset=utf-8", b"caf\xe9".into(), r#""data:application/octet-stream;base64,Y2Fm6Q==""#),
    ];
    for (content_type, body, expected) in cases {
        door.post(&[BEARER, ("content-type", content_type)], body).expect(200);
        assert_eq!(door.bodies().last().unwrap(), expected, "{content_type}");
    }
    door.project.ok(&["deliveries"]).mentions(&["not valid UTF-8"]);
}
