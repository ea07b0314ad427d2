//! Splits a server's URL into parameters. `url::Url` rejects the empty host of a Unix-socket URL, and takes the start
//! of a password with `/`, `?` or `#` in it for a port.

use super::parameters::{Key, Parameters, Protocol};
use percent_encoding::percent_decode_str;

pub(super) const ENCODING_ADVICE: &str = "percent-encode any of @ : / ? # & % in the password";

/// The parts of `scheme://user:password@address/database?query`, still percent-encoded.
pub(super) struct UrlParts<'a> {
    pub scheme: &'a str,
    pub user: &'a str,
    pub password: &'a str,
    /// Everything after the `@`.
    pub location: &'a str,
    address: &'a str,
    database: &'a str,
    query: &'a str,
}

impl<'a> UrlParts<'a> {
    pub fn split(text: &'a str) -> Self {
        let (scheme, rest) = text.split_once("://").unwrap_or((text, ""));
        let authority = rest.split(['/', '?']).next().unwrap_or_default();
        let (login, location) = authority.rfind('@').map_or(("", rest), |index| (&rest[..index], &rest[index + 1..]));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (path, query) = location.split_once('?').unwrap_or((location, ""));
        let (address, database) = path.split_once('/').unwrap_or((path, ""));
        Self { scheme, user, password, location, address, database, query }
    }
}

/// As in libpq, a parameter of the query overrides the same part of the URL.
pub(super) fn parse_url(protocol: Protocol, text: &str) -> Result<Parameters, String> {
    let parts = UrlParts::split(text);
    if text.contains('#') || parts.database.contains('@') {
        return Err(ENCODING_ADVICE.to_owned());
    }
    let mut parameters = Parameters::new(protocol);
    for (name, value) in split_query(parts.query) {
        let label = describe_parameter(name);
        let name = decode(name, "a parameter")?;
        let Some(key) = Key::from_name(protocol, &name) else {
            // `name` may be the rest of a password that has a `?` or an `&` in it.
            let is_word = name.len() >= 3 && name.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c));
            let follows_password = parameters.get(Key::Password).is_some();
            if parts.query.contains('@') || (follows_password && (value.is_empty() || !is_word)) {
                return Err(format!("has an unknown parameter, or an unescaped password; {ENCODING_ADVICE}"));
            }
            return Err(format!("{label} is unknown; remove it, or correct its name"));
        };
        // Form encoders write a space as `+`, which must stay literal in a password, a path or a UTC offset.
        let has_spaces = matches!(key, Key::Options | Key::ApplicationName);
        let value = decode(&if has_spaces { value.replace('+', " ") } else { value.to_owned() }, &label)?;
        parameters.add(key, &name, label, value)?;
    }
    let (host, port) = match parts.address.rsplit_once(':') {
        Some(address) if !parts.address.ends_with(']') => address,
        _ => (parts.address, ""),
    };
    for (key, label, value) in [
        (Key::User, "the user name", parts.user),
        (Key::Password, "the password", parts.password),
        (Key::Host, "the host", host),
        (Key::Port, "the port", port),
        (Key::Database, "the database name", parts.database.trim_start_matches('/')),
    ] {
        parameters.add_default(key, label.to_owned(), decode(value, label)?)?;
    }
    Ok(parameters)
}

pub(super) fn split_query(query: &str) -> impl Iterator<Item = (&str, &str)> {
    query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")))
}

/// Quotes `name` up to the first character that no name has, since a mistyped `=` would be followed by the value.
pub(super) fn describe_parameter(name: &str) -> String {
    let prefix = name.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.[]".contains(c)).next().unwrap_or_default();
    format!("the parameter `{prefix:.64}`")
}

/// NUL would end a field of the login packet and start another.
fn decode(text: &str, label: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|decoded| !decoded.contains('\0'));
    decoded.map(Into::into).ok_or_else(|| format!("{label} decodes to NUL or invalid UTF-8; percent-encode % as %25"))
}
