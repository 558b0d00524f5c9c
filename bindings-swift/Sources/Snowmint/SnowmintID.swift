internal import SnowmintCore

/// An ID for models. It is a string in JSON, because JavaScript rounds numbers above 2^53.
public struct SnowmintID: Hashable, Comparable, Sendable {
    public let value: Int64

    /// Throws `invalidId` for a negative number.
    public init(_ value: Int64) throws {
        if value < 0 {
            try self.init(parsing: String(value))
        } else {
            self.init(checked: value)
        }
    }

    /// Throws `invalidId`, with the reason, unless `text` is a decimal ID.
    public init(parsing text: String) throws {
        self.init(checked: try bridged { try parseId(text: text) })
    }

    private init(checked value: Int64) {
        self.value = value
    }

    public static func < (left: SnowmintID, right: SnowmintID) -> Bool {
        left.value < right.value
    }
}

extension SnowmintID: LosslessStringConvertible {
    public init?(_ description: String) {
        try? self.init(parsing: description)
    }

    public var description: String { String(value) }
}

extension SnowmintID: Codable {
    public init(from decoder: any Decoder) throws {
        let container = try decoder.singleValueContainer()
        do {
            try self.init(parsing: container.decode(String.self))
        } catch let error as SnowmintError {
            throw DecodingError.dataCorrupted(
                .init(codingPath: decoder.codingPath, debugDescription: error.description, underlyingError: error))
        } catch DecodingError.typeMismatch {
            let reason = "An ID must be a string: as a number, JavaScript may already have rounded it."
            throw DecodingError.typeMismatch(
                String.self, .init(codingPath: decoder.codingPath, debugDescription: reason))
        }
    }

    public func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        try container.encode(description)
    }
}

/// A dictionary keyed by IDs is a JSON object.
extension SnowmintID: CodingKeyRepresentable {
    public init?(codingKey: some CodingKey) {
        self.init(codingKey.stringValue)
    }

    public var codingKey: any CodingKey { description.codingKey }
}
