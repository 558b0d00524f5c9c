// IDs that need no registry.

import Foundation
internal import SnowmintCore

/// A ULID. They strictly increase within a process.
public func ulid() -> String {
    makeUlid()
}

/// A KSUID.
public func ksuid() -> String {
    makeKsuid()
}

/// A version 7 UUID. They strictly increase within a process.
public func uuid7() -> UUID {
    uuid(makeUuid7())
}

/// A version 4 UUID.
public func uuid4() -> UUID {
    uuid(makeUuid4())
}

/// 128 random bits as URL-safe text, for links that must not be guessable.
public func token() -> String {
    makeToken()
}

/// What a ULID, a KSUID or a UUID tells.
public struct DecodedUID: Hashable, Sendable {
    /// `ulid`, `ksuid`, `uuid7`, `uuid4`, or `uuid` for another version.
    public let kind: String
    /// The ID in its usual spelling.
    public let id: String
    /// When it was made, for the kinds that say.
    public let createdAt: Date?
}

/// Reads a ULID, a KSUID or a UUID, which it knows by its shape.
public func decodeUID(_ text: String) throws -> DecodedUID {
    let fields = try bridged { try readUid(text: text) }
    return DecodedUID(kind: fields.kind, id: fields.id, createdAt: fields.createdAtMs.map(date(unixMs:)))
}

private func uuid(_ bytes: Data) -> UUID {
    UUID(uuid: bytes.withUnsafeBytes { $0.loadUnaligned(as: uuid_t.self) })
}
