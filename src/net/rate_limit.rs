//! Rate limits on incoming requests, by the generic cell rate algorithm.

use crate::config::Rate;
use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    net::{IpAddr, Ipv6Addr},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

/// Allows a burst of `rate.count` requests, and refills by one per `rate.interval`.
pub struct RateLimiter {
    rate: Rate,
    full_at: Instant,
}

impl RateLimiter {
    pub fn new(rate: Rate) -> Self {
        Self { rate, full_at: Instant::now() }
    }

    /// Counts one request. The error is the time until one is allowed.
    pub fn acquire(&mut self) -> Result<(), Duration> {
        self.check()?;
        self.full_at = self.full_at.max(Instant::now()) + self.rate.interval;
        Ok(())
    }

    fn check(&self) -> Result<(), Duration> {
        let used = self.full_at.saturating_duration_since(Instant::now()) + self.rate.interval;
        let delay = used.saturating_sub(self.rate.interval * self.rate.count);
        if delay.is_zero() { Ok(()) } else { Err(delay) }
    }
}

/// Limits failed authentication attempts per client: an IPv4 address, or an IPv6 /64 network.
pub struct FailureLimiter {
    rate: Rate,
    /// Randomly keyed, so that nobody can choose an address that shares another client's limiter.
    hasher: RandomState,
    /// A 16-bit hash as the key bounds the memory without an eviction that would reset a client's count.
    limiters: Mutex<HashMap<u16, RateLimiter>>,
}

impl FailureLimiter {
    pub fn new(rate: Rate) -> Self {
        Self { rate, hasher: RandomState::new(), limiters: Mutex::default() }
    }

    /// Call it after the comparison, for every attempt. Past the limit a correct secret gets the error too, since a
    /// different response would reveal it. The error is the time until the next attempt is allowed.
    pub fn record_attempt(&self, peer: IpAddr, is_failure: bool) -> Result<(), Duration> {
        let client = match peer {
            IpAddr::V4(_) => peer,
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        };
        let key = self.hasher.hash_one(client) as u16;
        let mut limiters = self.limiters.lock().unwrap_or_else(PoisonError::into_inner);
        if is_failure {
            limiters.entry(key).or_insert_with(|| RateLimiter::new(self.rate)).acquire()
        } else {
            limiters.get(&key).map_or(Ok(()), RateLimiter::check)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_in_one_ipv6_network_share_a_limit() {
        let limiter = FailureLimiter::new(Rate { count: 2, interval: Duration::from_hours(1) });
        let is_allowed = |address: &str| limiter.record_attempt(address.parse().unwrap(), true).is_ok();
        assert_eq!(["2001:db8::1", "2001:db8::2", "2001:db8::ffff:0:0:3"].map(is_allowed), [true, true, false]);
    }
}
