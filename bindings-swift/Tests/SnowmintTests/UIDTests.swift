import Foundation
import Snowmint
import XCTest

final class UIDTests: XCTestCase {
    func testULIDsAndUUID7sStrictlyIncrease() {
        for make in [ulid, { uuid7().uuidString }] {
            let ids = (0..<10_000).map { _ in make() }
            XCTAssertEqual(ids, Set(ids).sorted())
        }
    }

    func testEachKindDecodesAsItself() throws {
        for (kind, id) in ["ulid": ulid(), "ksuid": ksuid(), "uuid7": uuid7().uuidString] {
            let decoded = try decodeUID(id)
            XCTAssertEqual([decoded.kind, decoded.id.lowercased()], [kind, id.lowercased()])
            XCTAssertEqual(try XCTUnwrap(decoded.createdAt).timeIntervalSinceNow, 0, accuracy: 60)
        }
        let random = try decodeUID(uuid4().uuidString)
        XCTAssertEqual(random.kind, "uuid4")
        XCTAssertNil(random.createdAt)
    }

    func testParsingULIDs() throws {
        XCTAssertEqual(
            try decodeUID("01aryz6s41tsv4rrffq69g5fav").createdAt, Date(timeIntervalSince1970: 1_469_918_176.385))
        assertThrows(SnowmintError.invalidId, "8ZZZ") { try decodeUID("8ZZZZZZZZZZZZZZZZZZZZZZZZZ") }
    }

    func testTokensAreDistinctAndURLSafe() {
        let tokens = Set((0..<200).map { _ in token() })
        XCTAssertEqual(tokens.count, 200)
        XCTAssert(tokens.allSatisfy { $0.wholeMatch(of: /[A-Za-z0-9_-]{22}/) != nil })
    }
}
