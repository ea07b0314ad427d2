//! Verifies a database server's certificate as libpq does.

use crate::{
    config::{CertificateFile, ConfigError, ServerUrl, TlsMode},
    net::{pem, transport::crypto},
};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use std::sync::Arc;

#[derive(Debug)]
struct Verifier {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    verifies_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

/// Returns `None` for a mode that verifies nothing, after validating the client certificate.
pub fn build_verifying_config(url: &ServerUrl) -> Result<Option<ClientConfig>, ConfigError> {
    let identity = url.tls.client_identity.as_ref().filter(|_| url.tls.mode != TlsMode::Disable);
    let identity = identity.map(|(certificate, key)| load_identity(url, certificate, key)).transpose()?;
    if url.tls.mode < TlsMode::VerifyCa {
        return Ok(None);
    }
    let certificates = match &url.tls.root_certificates {
        Some(file) => pem::certificates(&url.place, &format_error_key(file), &file.path)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let (provider, mut roots) = (crypto(), RootCertStore::empty());
    roots.add_parsable_certificates(certificates.iter().cloned());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { certificates, roots, verifies_name: url.tls.mode == TlsMode::VerifyFull, algorithms };
    let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| url.place.error("url", error))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(Some(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.with_no_client_auth(),
    }))
}

fn load_identity(
    url: &ServerUrl,
    certificate: &CertificateFile,
    key: &CertificateFile,
) -> Result<CertifiedKey, ConfigError> {
    let chain = pem::certificates(&url.place, &format_error_key(certificate), &certificate.path)?;
    let private_key = PrivateKeyDer::from_pem_slice(&url.place.read(&format_error_key(key), &key.path)?).ok();
    let identity = private_key.and_then(|private_key| CertifiedKey::from_der(chain, private_key, &crypto()).ok());
    identity.ok_or_else(|| url.place.error(&format_error_key(key), "holds no unencrypted PEM key for the certificate"))
}

fn format_error_key(file: &CertificateFile) -> String {
    format!("url: {}", file.label)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer,
        intermediates: &[CertificateDer],
        server_name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let certificate = ParsedCertificate::try_from(end_entity)?;
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&certificate, &self.roots, intermediates, now, algorithms) {
            // `openssl req -x509` marks a self-signed certificate as a CA, which webpki rejects for a server once it
            // has checked the validity period. libpq accepts such a certificate if it is itself trusted.
            Err(Error::InvalidCertificate(CertificateError::Other(_))) if self.certificates.contains(end_entity) => {}
            result => result?,
        }
        if self.verifies_name {
            verify_server_name(&certificate, server_name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
