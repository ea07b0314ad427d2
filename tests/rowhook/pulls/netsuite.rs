//! NetSuite, which cannot be installed. The server here follows Oracle's pages "The Request Token Structure",
//! "POST Request to the Token Endpoint", "Executing SuiteQL Queries Through REST Web Services" and "Collection Paging".

use std::process::Command;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};

use super::*;
use crate::support::leave_out;

type Algorithm = (&'static str, &'static dyn VerificationAlgorithm);

/// A private key as PEM, and what checks its signatures.
struct Certificate {
    private: String,
    public: Vec<u8>,
    algorithm: Algorithm,
}

impl Certificate {
    fn p256() -> Self {
        Self::elliptic(&rcgen::PKCS_ECDSA_P256_SHA256, ("ES256", &signature::ECDSA_P256_SHA256_FIXED))
    }

    fn p384() -> Self {
        Self::elliptic(&rcgen::PKCS_ECDSA_P384_SHA384, ("ES384", &signature::ECDSA_P384_SHA384_FIXED))
    }

    fn elliptic(curve: &'static rcgen::SignatureAlgorithm, algorithm: Algorithm) -> Self {
        let key = rcgen::KeyPair::generate_for(curve).unwrap();
        Self { private: key.serialize_pem(), public: key.public_key_raw().to_vec(), algorithm }
    }

    fn rsa() -> Option<Self> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let openssl = |args: &str| Command::new("openssl").args(args.split(' ')).arg(file.path()).output().ok();
        openssl("genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:3072 -out")?;
        let public = openssl("rsa -RSAPublicKey_out -outform DER -in")?.stdout;
        let algorithm = ("PS256", &signature::RSA_PSS_2048_8192_SHA256 as _);
        Some(Self { private: std::fs::read_to_string(file.path()).unwrap(), public, algorithm })
    }

    /// The claims of the JWT in a token request, if it is in order.
    fn claims(&self, request: &Request) -> Option<Value> {
        let form: BTreeMap<String, String> = serde_urlencoded::from_str(&request.body).ok()?;
        let (signed, signature) = form.get("client_assertion")?.rsplit_once('.')?;
        let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        UnparsedPublicKey::new(self.algorithm.1, &self.public).verify(signed.as_bytes(), &decode(signature)?).ok()?;
        let mut parts = signed.split('.').map(|part| serde_json::from_slice::<Value>(&decode(part)?).ok());
        let (header, claims) = (parts.next()??, parts.next()??);
        let (issued, expires, now) = (claims["iat"].as_i64()?, claims["exp"].as_i64()?, chrono::Utc::now().timestamp());
        let is_in_order = form["grant_type"] == "client_credentials"
            && form["client_assertion_type"] == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
            && header == json!({ "typ": "JWT", "alg": self.algorithm.0, "kid": "certificate-1" })
            && claims["iss"] == "client-1"
            && claims["aud"] == format!("http://{}{}", request.header("host")?, request.target)
            && (issued..expires).contains(&now)
            && expires - issued < 3_600;
        is_in_order.then_some(claims)
    }
}

fn account(certificate: Certificate, keys: &str, netsuite_keys: &str) -> Feed {
    let mut feed = Feed::new("");
    let login = "client_id = 'client-1'\ncertificate_id = 'certificate-1'\nprivate_key = { file = 'key.pem' }";
    let pull = format!("url = '{}'\n{keys}\n[pull.orders.netsuite]\naccount = '1234567_SB1'", feed.api.url());
    feed.project = project(&format!("{pull}\n{login}\n{netsuite_keys}"), &feed.sink);
    feed.project.write("key.pem", &certificate.private);
    feed.serve(move |request, rows| match request.target.split('?').next().unwrap() {
        _ if request.method != "POST" => Reply::status(405),
        "/services/rest/auth/oauth2/v1/token" => match certificate.claims(request) {
            Some(claims) if claims["scope"] == "rest_webservices" => {
                reply(json!({ "access_token": "granted", "expires_in": "3600", "token_type": "bearer" }))
            }
            _ => Reply::status(400).body(r#"{"error": "invalid_grant"}"#),
        },
        _ if request.header("authorization") != Some("Bearer granted") => Reply::status(401),
        "/services/rest/query/v1/suiteql" if request.header("prefer") == Some("transient") => suiteql(request, rows),
        _ => Reply::status(400),
    });
    feed
}

/// Understands only the conditions on the id and the stamp.
fn suiteql(request: &Request, rows: &[Value]) -> Reply {
    let (sql, limit) = (sql(request), number(request, "limit"));
    if !(1..=1_000).contains(&limit) || number(request, "offset") > 0 || !sql.ends_with(" ORDER BY id") {
        return Reply::status(400);
    }
    let operand = |before: &str, after: char| Some(sql.split_once(before)?.1.split_once(after)?.0);
    let after = operand(" id > ", ' ').map(|id| id.parse::<i64>().unwrap());
    let since = operand(">= TO_TIMESTAMP('", '\'').map(|time| time.replace(' ', "T"));
    let is_wanted = |row: &&Value| {
        row["id"].as_str().unwrap().parse().ok() > after && row["modified_utc"].as_str() >= since.as_deref()
    };
    let found: Vec<_> = rows.iter().filter(is_wanted).take(100_000).collect();
    let (count, total) = (found.len().min(limit), found.len());
    reply(json!({
        "links": [], "count": count, "hasMore": total > count, "items": found[..count], "offset": 0, "totalResults": total,
    }))
}

fn sql(request: &Request) -> String {
    request.json()["q"].as_str().unwrap().replace('\n', "")
}

fn row(id: i64, day: u32) -> Value {
    json!({ "links": [], "id": id.to_string(), "tranid": "SO1", "modified_utc": format!("2020-01-{day:02}T00:00:00Z") })
}

#[test]
fn a_preset_is_watched_like_a_table() {
    let mut feed =
        account(Certificate::p256(), "preset = 'netsuite.sales_order'\nevery = '100ms'", "where = 'a = 1 OR b = 2'");
    feed.set((-5..2_500).map(|id| row(id, 1)));
    feed.change(|rows| rows[0] = row(-5, 2));
    feed.expect(&[]);
    assert_eq!(feed.status()["records"], 2_505);
    let requests = feed.api.requests();
    assert_eq!(requests.len(), 4);
    assert_eq!(
        sql(&requests[2]),
        "SELECT id, tranid, trandate, entity, status, currency, foreigntotal, memo, \
         TO_CHAR(SYS_EXTRACT_UTC(lastmodifieddate), 'YYYY-MM-DD\"T\"HH24:MI:SS\"Z\"') AS modified_utc \
         FROM transaction WHERE (type = 'SalesOrd') AND (a = 1 OR b = 2) AND id > 994 ORDER BY id"
    );

    feed.change(|rows| {
        rows.remove(1_505);
        rows[12] = row(7, 3);
        rows[12]["tranid"] = "SO7".into();
        rows.push(row(2_500, 3));
    });
    let daemon = feed.project.daemon();
    let sent = feed.sink.wait_for(2);
    assert_eq!(sent[1].json(), json!({ "id": "7", "tranid": "SO7", "modified_utc": "2020-01-03T00:00:00Z" }));
    assert!(sql(&feed.api.requests()[5]).contains(">= TO_TIMESTAMP('2020-01-01 23:55:00'"));
    feed.expect(&["create 2500", "edit 7", "delete 1500"]);
    daemon.stop();
}

#[test]
fn an_rsa_key_signs_and_any_query_runs() {
    let Some(certificate) = Certificate::rsa() else { return leave_out("openssl") };
    let mut feed = account(certificate, "first_run = 'send'", "query = 'SELECT id FROM customrecord_box;'");
    feed.set([row(1, 1)]);
    feed.expect(&["create 1"]);
    assert_eq!(sql(&feed.api.requests()[1]), "SELECT q.* FROM (SELECT id FROM customrecord_box) q ORDER BY id");
}

#[test]
fn a_key_that_is_refused_is_reported() {
    let mut feed = account(Certificate::p256(), "preset = 'netsuite.customer'", "");
    feed.project.write("key.pem", Certificate::p256().private);
    feed.expect_failure(&["OAuth2 token", "invalid_grant"]);
}

#[test]
fn any_oauth2_client_may_prove_itself_with_a_key() {
    let (certificate, provider) = (Certificate::p384(), Receiver::start());
    let login = "client_id = 'client-1', key_id = 'certificate-1', private_key = { file = 'key.pem' }, scope = 'read'";
    let mut feed = Feed::new(&format!("oauth2 = {{ token_url = '{}/token', {login} }}", provider.url()));
    feed.project.write("key.pem", &certificate.private);
    provider.reply(|_| reply(json!({ "access_token": "granted" })));
    feed.expect(&[]);
    let request = &provider.requests()[0];
    assert_eq!(certificate.claims(request).unwrap()["sub"], "client-1");
    assert!(request.body.contains("scope=read"));
}

#[test]
fn a_timestamp_alone_is_no_edit_and_a_cleared_field_is_null() {
    let mut feed = account(Certificate::p256(), "preset = 'netsuite.sales_order'", "");
    feed.project.edit_config("endpoint = 'sink'", "endpoint = 'sink'\npayload = 'changes'");
    feed.set([row(1, 1), row(2, 1)]);
    feed.expect(&[]);
    feed.set([row(1, 2), row(2, 2)]);
    feed.change(|rows| _ = rows[1].as_object_mut().unwrap().remove("tranid"));
    feed.expect(&["edit 2"]);
    assert_eq!(feed.status()["cursor"], "2020-01-02T00:00:00Z");
    feed.project.send();
    assert_eq!(feed.sink.bodies()[0]["data"]["new"], json!({ "tranid": null, "modified_utc": "2020-01-02T00:00:00Z" }));
}

/// A plain pull fingerprints `modified_utc`, as version 0.1.0 did for NetSuite.
#[test]
fn stored_fingerprints_that_cover_the_timestamp_cause_no_events() {
    let mut feed = account(Certificate::p256(), "preset = 'netsuite.sales_order'", "");
    let plain = Feed::new("id = 'id'\nsince = { field = 'modified_utc', param = 'from' }");
    plain.set((1..=150).map(|id| row(id, 1)));
    plain.change(|rows| rows.iter_mut().for_each(|row| _ = row.as_object_mut().unwrap().remove("links")));
    let get_config = |feed: &Feed| std::fs::read_to_string(feed.project.path("rowhook.toml")).unwrap();
    let (netsuite_config, plain_config) = (get_config(&feed), get_config(&plain));
    feed.project.configure(&plain_config);
    feed.expect(&[]);

    feed.project.configure(&netsuite_config);
    feed.set((1..=150).map(|id| row(id, if id <= 20 { 2 } else { 1 })));
    feed.change(|rows| rows[6]["tranid"] = "SO2".into());
    feed.expect(&["edit 7"]);
    feed.expect(&[]);
}
