using System;
using System.Collections.Generic;
using System.Numerics;
using System.Reflection;
using System.Text;

namespace Cellmesh
{
    /// <summary>The types that a field can have. Each is named here, so that it is compiled ahead of time.</summary>
    internal static unsafe class Members<T>
    {
        public static Member<T> For(PropertyInfo property, FieldAttribute field, List<Choice> choices)
        {
            Member<T>? Is<TValue>(ValueKind kind) where TValue : unmanaged => Try<TValue>(property, field, kind, null);

            Type type = property.PropertyType;
            return type == typeof(string) ? new Text(property, field)
                : type == typeof(byte[]) ? new Bytes(property, field)
                : choices.ConvertAll(choice => choice.Try<T>(property, field)).Find(member => member != null)
                ?? Is<bool>(ValueKind.Bool) ?? Is<MeshId>(ValueKind.Entity) ?? Is<Quaternion>(ValueKind.Quat)
                ?? Is<byte>(ValueKind.U8) ?? Is<ushort>(ValueKind.U16) ?? Is<uint>(ValueKind.U32) ?? Is<ulong>(ValueKind.U64)
                ?? Is<sbyte>(ValueKind.I8) ?? Is<short>(ValueKind.I16) ?? Is<int>(ValueKind.I32) ?? Is<long>(ValueKind.I64)
                ?? Is<float>(ValueKind.F32) ?? Is<Vector2>(ValueKind.Vec2) ?? Is<Vector3>(ValueKind.Vec3)
                ?? Is<double>(ValueKind.F64) ?? Is<DVec2>(ValueKind.DVec2) ?? Is<DVec3>(ValueKind.DVec3)
                ?? throw new CellmeshException(Problem.Invalid, $"{typeof(T).Name}.{property.Name} is a {type}, which "
                    + (type.IsEnum ? $"needs Game.Enum<{type.Name}>() before it" : "no field can be"));
        }

        public static Member<T>? Try<TValue>(PropertyInfo property, FieldAttribute field, ValueKind kind, string? variants)
            where TValue : unmanaged
        {
            Type type = property.PropertyType;
            return type == typeof(TValue) ? new Plain<TValue>(property, field, kind) { Variants = variants }
                : type == typeof(TValue?) ? new Optional<TValue>(property, field, kind) { Variants = variants }
                : type == typeof(List<TValue>) ? new Many<TValue>(property, field, kind) { Variants = variants }
                : (Member<T>?)null;
        }

        private sealed class Plain<TValue> : Member<T, TValue> where TValue : unmanaged
        {
            public Plain(PropertyInfo property, FieldAttribute field, ValueKind kind) : base(property, field) =>
                (Kind, Size) = (kind, sizeof(TValue));

            public override void Read(byte* row, T into) => Set(into, *(TValue*)(row + Offset));

            public override void Write(T from, byte* row) => *(TValue*)(row + Offset) = Get(from);
        }

        private sealed class Optional<TValue> : Member<T, TValue?> where TValue : unmanaged
        {
            public Optional(PropertyInfo property, FieldAttribute field, ValueKind kind) : base(property, field) =>
                (Kind, Size, IsOptional) = (kind, sizeof(TValue), true);

            public override void Read(byte* row, T into) => Set(into, CountIn(row) == 0 ? null : *(TValue*)(row + Offset));

            public override void Write(T from, byte* row)
            {
                TValue? value = Get(from);
                CountIn(row) = value.HasValue ? 1 : 0;
                *(TValue*)(row + Offset) = value.GetValueOrDefault();
            }
        }

        private sealed class Many<TValue> : Member<T, List<TValue>?> where TValue : unmanaged
        {
            public Many(PropertyInfo property, FieldAttribute field, ValueKind kind) : base(property, field) =>
                (Kind, Size, ListLength) = (kind, sizeof(TValue) * MaxLength, MaxLength);

            public override void Read(byte* row, T into)
            {
                List<TValue> list = Get(into) ?? new List<TValue>();
                list.Clear();
                for (int index = 0; index < CountIn(row); index++)
                {
                    list.Add(((TValue*)(row + Offset))[index]);
                }
                Set(into, list);
            }

            public override void Write(T from, byte* row)
            {
                List<TValue>? list = Get(from);
                CountIn(row) = Within(list?.Count ?? 0);
                for (int index = 0; index < CountIn(row); index++)
                {
                    ((TValue*)(row + Offset))[index] = list![index];
                }
            }
        }

        /// <summary>An array is replaced only when its length changes.</summary>
        private sealed class Bytes : Member<T, byte[]?>
        {
            public Bytes(PropertyInfo property, FieldAttribute field) : base(property, field) =>
                (Kind, Size) = (ValueKind.Bytes, MaxLength);

            public override void Read(byte* row, T into)
            {
                byte[] bytes = Get(into) is byte[] old && old.Length == CountIn(row) ? old : new byte[CountIn(row)];
                new Span<byte>(row + Offset, bytes.Length).CopyTo(bytes);
                Set(into, bytes);
            }

            public override void Write(T from, byte* row)
            {
                ReadOnlySpan<byte> bytes = Get(from);
                CountIn(row) = Within(bytes.Length);
                bytes.CopyTo(new Span<byte>(row + Offset, Size));
            }
        }

        /// <summary>A string is replaced only when it changes.</summary>
        private sealed class Text : Member<T, string?>
        {
            private const int MostOnStack = 256;

            public Text(PropertyInfo property, FieldAttribute field) : base(property, field) =>
                (Kind, Size) = (ValueKind.Text, MaxLength + 1);

            public override void Read(byte* row, T into)
            {
                int length = new Span<byte>(row + Offset, Size).IndexOf((byte)0);
                char[]? rented = length > MostOnStack ? System.Buffers.ArrayPool<char>.Shared.Rent(length) : null;
                Span<char> letters = rented is null ? stackalloc char[length] : rented;
                letters = letters.Slice(0, Encoding.UTF8.GetChars(new Span<byte>(row + Offset, length), letters));
                if (!(Get(into) is string old && letters.SequenceEqual(old)))
                {
                    Set(into, new string(letters));
                }
                if (rented != null)
                {
                    System.Buffers.ArrayPool<char>.Shared.Return(rented);
                }
            }

            public override void Write(T from, byte* row)
            {
                string text = Get(from) ?? "";
                var room = new Span<byte>(row + Offset, Within(Encoding.UTF8.GetByteCount(text)));
                row[Offset + Encoding.UTF8.GetBytes(text, room)] = 0;
            }
        }
    }
}
