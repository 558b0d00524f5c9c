import Foundation
internal import SnowmintCore

/// The fields of an ID.
public struct DecodedID: Hashable, Sendable {
    /// Unsigned, as some other systems' layouts use all 64 bits.
    public let id: UInt64
    public let createdAt: Date
    public let worker: Int
    public let sequence: Int

    init(_ fields: Fields) {
        id = fields.id
        createdAt = date(unixMs: fields.createdAtMs)
        worker = Int(clamping: fields.worker)
        sequence = Int(clamping: fields.sequence)
    }
}

/// The smallest and largest ID of a time range.
public struct IDBounds: Hashable, Sendable {
    public let min: Int64
    public let max: Int64

    public var range: ClosedRange<Int64> { min...max }

    init(_ span: SnowmintCore.Span) {
        min = span.min
        max = span.max
    }
}

/// The fields of an ID, by a layout's bits or a preset's name.
public func decode(_ id: Int64, layout: String? = nil, epoch: Date? = nil, tick: TimeSpan? = nil) throws -> DecodedID {
    try decode(String(id), layout: layout, epoch: epoch, tick: tick)
}

/// The fields of a decimal ID, which may use all 64 bits.
public func decode(_ id: String, layout: String? = nil, epoch: Date? = nil, tick: TimeSpan? = nil) throws -> DecodedID {
    let given = try SnowmintSettings(layout: layout, epoch: epoch, tick: tick).given()
    return DecodedID(try bridged { try decodeByLayout(id: id, given: given) })
}

/// The smallest and largest ID of a time range. Both ends are included.
public func bounds(
    from start: Date, to end: Date, layout: String? = nil, epoch: Date? = nil, tick: TimeSpan? = nil
) throws -> IDBounds {
    let given = try SnowmintSettings(layout: layout, epoch: epoch, tick: tick).given()
    return IDBounds(try bridged { try boundsByLayout(fromMs: unixMs(start), toMs: unixMs(end), given: given) })
}
