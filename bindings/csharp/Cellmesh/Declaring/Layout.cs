using System;
using System.Collections.Generic;
using System.Diagnostics.CodeAnalysis;
using System.Reflection;
using System.Text;

namespace Cellmesh
{
    /// <summary>The struct that stands for a class at the native library.</summary>
    internal abstract class Layout
    {
        public const DynamicallyAccessedMemberTypes Reflected = DynamicallyAccessedMemberTypes.All;

        public abstract Type Class { get; }

        public abstract Type? Reply { get; }

        public int Size { get; protected set; }

        public bool IsKind { get; protected set; }

        public string Name { get; protected set; } = "";

        /// <summary>As the derive of Rust names things.</summary>
        public static string SnakeCase(string name)
        {
            var words = new StringBuilder();
            bool isAfterLower = false;
            foreach (char letter in name)
            {
                words.Append(char.IsUpper(letter) && isAfterLower ? "_" : "").Append(char.ToLowerInvariant(letter));
                isAfterLower = !char.IsUpper(letter) && letter != '_';
            }
            return words.ToString();
        }

        public abstract uint Declare(Handle game, Types earlier, Texts texts, bool isInput);

        // Code that is compiled ahead of time can make no generic type that it has not been shown.
        public abstract CellKind ForCell(Cell cell, uint number);

        public abstract ClientKind ForClient(uint number);
    }

    internal sealed unsafe class Layout<[DynamicallyAccessedMembers(Reflected)] T> : Layout where T : class, new()
    {
        private readonly Member<T>[] members;
        private readonly KindAttribute kind = typeof(T).GetCustomAttribute<KindAttribute>() ?? new KindAttribute();
        private readonly MessageAttribute message = typeof(T).GetCustomAttribute<MessageAttribute>() ?? new MessageAttribute();

        public Layout(bool isKind, List<Choice> choices)
        {
            (IsKind, Name) = (isKind, (isKind ? kind.Name : message.Name) ?? SnakeCase(typeof(T).Name));
            var found = new List<Member<T>>();
            // A class does not show the private properties or setters of its base.
            const BindingFlags Own = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;
            for (Type? type = typeof(T); type != null; type = type.BaseType)
            {
                foreach (PropertyInfo property in type.GetProperties(Own))
                {
                    if (property.GetCustomAttribute<FieldAttribute>(inherit: false) is FieldAttribute field)
                    {
                        Member<T> member = Members<T>.For(property, field, choices);
                        Size = member.Place(Size);
                        found.Add(member);
                    }
                }
            }
            members = found.ToArray();
        }

        public override Type Class => typeof(T);

        public override Type? Reply => message.Reply;

        public void Read(byte* row, T into)
        {
            foreach (Member<T> member in members)
            {
                member.Read(row, into);
            }
        }

        public void Write(T from, byte* row)
        {
            foreach (Member<T> member in members)
            {
                member.Write(from, row);
            }
        }

        public override CellKind ForCell(Cell cell, uint number) => new CellKind<T>(cell, this, number);

        public override ClientKind ForClient(uint number) => new ClientKind<T>(this, number);

        public override uint Declare(Handle game, Types earlier, Texts texts, bool isInput)
        {
            NativeField[] fields = Array.ConvertAll(members, member => member.Declare(texts));
            fixed (NativeField* first = fields)
            {
                uint number;
                Native.Check(IsKind
                    ? Native.cellmesh_add_kind(game, AsKind(texts, first), out number)
                    : Native.cellmesh_add_message(game, AsMessage(texts, first, earlier, isInput), out number));
                return number;
            }
        }

        private NativeKind AsKind(Texts texts, NativeField* fields)
        {
            IntPtr FieldOf(string? name) => texts.Of(Array.Find(members, it => it.Property == name)?.Name ?? name);
            double[] half = kind.HalfSides ?? new double[3];
            return new NativeKind
            {
                Name = texts.Of(Name),
                Size = (nuint)Size,
                Fields = fields,
                FieldCount = (nuint)members.Length,
                Sense = kind.Sense,
                MaxSpeed = kind.MaxSpeed,
                HalfSides = half.Length == 3
                    ? new DVec3(half[0], half[1], half[2])
                    : throw new CellmeshException(Problem.Invalid, $"{typeof(T).Name} needs three HalfSides"),
                Radius = kind.Radius,
                ViewRange = kind.ViewRange,
                Importance = kind.Importance,
                TurnedBy = FieldOf(kind.TurnedBy),
                SeenBy = FieldOf(kind.SeenBy),
                SeesAs = FieldOf(kind.SeesAs),
                Facing = FieldOf(kind.Facing),
                BlobSize = kind.BlobSize,
                IsPredicted = kind.IsPredicted,
                IsAlwaysVisible = kind.IsAlwaysVisible,
                IsKept = kind.IsKept,
                OutlivesPlayer = kind.OutlivesPlayer,
            };
        }

        private NativeMessage AsMessage(Texts texts, NativeField* fields, Types earlier, bool isInput) => new NativeMessage
        {
            Name = texts.Of(Name),
            Size = (nuint)Size,
            Fields = fields,
            FieldCount = (nuint)members.Length,
            Range = message.Range,
            Reply = message.Reply is null ? 0 : earlier.NumberOf(message.Reply),
            Priority = message.Priority,
            IsInput = isInput,
            IsFromPlayers = message.IsFromPlayers,
            Returns = message.Returns,
            IsContinuous = message.IsContinuous,
        };
    }
}
