// A list of the library's records, newest first, that changes row by row so that views keep their selection.
#pragma once

#include <QAbstractListModel>
#include <set>

namespace parrotlet::window {

/// Whether a row is shown as being at work.
constexpr int busy_role = Qt::UserRole;

template <class Record>
class RecordList : public QAbstractListModel {
public:
    [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override {
        return parent.isValid() ? 0 : static_cast<int>(records_.size());
    }

    [[nodiscard]] const Record& at(const QModelIndex& index) const {
        return records_.at(static_cast<size_t>(index.row()));
    }
    /// Invalid if there is no such record.
    [[nodiscard]] QModelIndex index_of(std::int64_t id) const {
        return index(static_cast<int>(std::ranges::find(records_, id, &Record::id) - records_.begin()));
    }

    /// Adds the record, or replaces what is known of it.
    void update(const Record& record) {
        const auto place = std::ranges::lower_bound(records_, record.id, std::greater(), &Record::id);
        const auto row = static_cast<int>(place - records_.begin());
        if (place == records_.end() || place->id != record.id) {
            beginInsertRows({}, row, row);
            records_.insert(place, record);
            endInsertRows();
        } else if (differs(*place, record)) {
            *place = record;
            Q_EMIT dataChanged(index(row), index(row));
        }
    }

    [[nodiscard]] const std::vector<Record>& records() const { return records_; }

protected:
    void replace(const std::vector<Record>& records) {
        std::set<std::int64_t> ids;
        for (const Record& record : records) ids.insert(record.id);
        for (int row = rowCount() - 1; row >= 0; --row) {
            if (ids.contains(at(index(row)).id)) continue;
            beginRemoveRows({}, row, row);
            records_.erase(records_.begin() + row);
            endRemoveRows();
        }
        for (const Record& record : records) update(record);
    }

private:
    [[nodiscard]] virtual bool differs(const Record& known, const Record& latest) const = 0;

    std::vector<Record> records_;
};

}  // namespace parrotlet::window
