//! Resolves a URL's TLS parameters into one mode. Each allows a range of modes, and disjoint ranges are an error.

use super::parameters::{Key, Parameter, Parameters, parse_boolean};
use TlsMode::{Disable, Prefer, Require, VerifyCa, VerifyFull};
use std::{ops::RangeInclusive, path::PathBuf};

/// libpq's `sslmode`, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(PartialEq)]
pub struct DatabaseTls {
    pub mode: TlsMode,
    /// The only trusted certificates. Without it, those of the system are trusted.
    pub root_certificates: Option<CertificateFile>,
    /// A certificate and its key.
    pub client_identity: Option<(CertificateFile, CertificateFile)>,
    /// Replaces the host in SNI and in verification.
    pub server_name: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct CertificateFile {
    /// The parameter or variable that names it, for errors.
    pub label: String,
    /// Relative to the config file.
    pub path: PathBuf,
}

impl DatabaseTls {
    /// `supports_tls` is false for PostgreSQL's Unix socket.
    pub(super) fn resolve(parameters: &Parameters, supports_tls: bool) -> Result<Self, String> {
        let mut ranges = Vec::new();
        for parameter in parameters.iter().filter(|parameter| supports_tls || parameter.variable.is_none()) {
            ranges.extend(parse_mode_range(parameters, parameter)?.map(|range| (parameter, range)));
        }
        let minimum = ranges.iter().map(|(parameter, range)| (parameter, *range.start())).max_by_key(|bound| bound.1);
        let maximum = ranges.iter().map(|(parameter, range)| (parameter, *range.end())).min_by_key(|bound| bound.1);
        let mut mode = match minimum.zip(maximum) {
            Some(((parameter, minimum), _)) if minimum >= Require && !supports_tls => {
                return Err(format!("{} asks for TLS, which PostgreSQL does not offer on a socket", parameter.label));
            }
            Some(((stronger, minimum), (weaker, maximum))) if minimum > maximum => {
                return Err(stronger.contradict(weaker));
            }
            Some(((_, minimum), (_, maximum))) => Prefer.clamp(minimum, maximum),
            None => Prefer,
        };
        let root = parameters.get(Key::RootCertificate);
        // PGSSLROOTCERT applies to every server, so it does not by itself require TLS.
        if root.is_some() && mode == Require {
            mode = VerifyCa;
        }
        let client_identity = match (parameters.get(Key::ClientCertificate), parameters.get(Key::ClientKeyFile)) {
            (Some(certificate), key) => Some((parse_file(certificate)?, parse_file(key.unwrap_or(certificate))?)),
            (None, Some(key)) => return Err(format!("{} needs a certificate in `sslcert`", key.label)),
            (None, None) => None,
        };
        Ok(Self {
            mode: if supports_tls { mode } else { Disable },
            root_certificates: root.filter(|root| root.value != "system").map(parse_file).transpose()?,
            client_identity,
            server_name: parameters.get(Key::ServerName).map(|name| name.value.clone()),
        })
    }
}

/// The modes that `parameter` allows, or `None` if it does not restrict them.
fn parse_mode_range(parameters: &Parameters, parameter: &Parameter) -> Result<Option<RangeInclusive<TlsMode>>, String> {
    let value = parameter.value.to_ascii_lowercase().replace('_', "-");
    let select = |if_true, if_false| match parse_boolean(&value) {
        Some(is_true) => Ok(Some(if is_true { if_true } else { if_false })),
        None => Err(parameter.reject("true or false")),
    };
    // A certificate file raises `prefer` and `require` to the mode that uses it.
    let raise = |mode: TlsMode| match (parameters.get(Key::RootCertificate), parameters.get(Key::ClientCertificate)) {
        (Some(_), _) => mode..=VerifyCa,
        (_, Some(_)) => mode..=Require,
        _ => mode..=mode,
    };
    Ok(Some(match (parameter.key, value.as_str()) {
        (Key::SslMode | Key::Ssl, "disable" | "disabled") => Disable..=Disable,
        (Key::SslMode | Key::Ssl, "allow" | "prefer" | "preferred") => raise(Prefer),
        (Key::SslMode | Key::Ssl, "require" | "required") => raise(Require),
        (Key::SslMode | Key::Ssl, "verify-ca") => VerifyCa..=VerifyCa,
        (Key::SslMode | Key::Ssl, "verify-full" | "verify-identity") => VerifyFull..=VerifyFull,
        (Key::SslMode, _) => return Err(parameter.reject("disable, prefer, require, verify-ca or verify-full")),
        (Key::Ssl, _) => return select(Require..=VerifyFull, Disable..=Disable),
        (Key::RequireSsl, _) => return select(Require..=VerifyFull, Disable..=VerifyFull),
        (Key::VerifyCertificate, _) => return select(VerifyCa..=VerifyFull, Disable..=Require),
        (Key::VerifyIdentity, _) => return select(VerifyFull..=VerifyFull, Disable..=VerifyCa),
        (Key::RootCertificate, _) if parameter.value == "system" => VerifyFull..=VerifyFull,
        (Key::RootCertificate, _) if parameter.variable.is_none() => VerifyCa..=VerifyFull,
        (Key::ClientCertificate, _) if parameter.variable.is_none() => Require..=VerifyFull,
        _ => return Ok(None),
    }))
}

fn parse_file(parameter: &Parameter) -> Result<CertificateFile, String> {
    // An error about an unreadable path would quote an inline key.
    if parameter.value.contains("-----BEGIN") {
        return Err(parameter.reject("the path of a PEM file"));
    }
    Ok(CertificateFile { label: parameter.label.clone(), path: parameter.value.as_str().into() })
}
